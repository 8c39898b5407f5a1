package main

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

func TestSmallRunAndItsCheckOfTheRows(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	ctx := t.Context()
	b := &bench{settings: settings{engine: rigtest.Engine(t), small: true}}
	defer func() { require.NoError(t, b.tearDown()) }()
	require.NoError(t, b.setUp(ctx))
	_, err := b.goThroughput(ctx)
	require.NoError(t, err)
	_, err = b.drain(ctx, phpHandler, 10)
	require.NoError(t, err)

	for _, damage := range []string{
		"UPDATE wp_queuety_jobs SET attempts = 2 WHERE id = 3",
		"DELETE FROM wp_queuety_logs WHERE job_id = 3 AND event = 'started'",
		"INSERT INTO wp_queuety_logs (job_id, handler, event) VALUES (3, 'act', 'retried')",
	} {
		_, err := b.bareRate(ctx, 10)
		require.NoError(t, err)
		require.NoError(t, b.exec(ctx, damage))
		require.ErrorContains(t, b.verify(ctx, &backlog{first: 1, jobs: 10}, 10), "wrong rows", damage)
	}
}

func TestSmallRunOnAShopAndItsAudit(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	for _, part := range []string{"plugin", "wordpress", "woocommerce"} {
		rigtest.Part(t, part)
	}
	b := &bench{settings: settings{engine: rigtest.Engine(t), small: true}}
	defer func() { require.NoError(t, b.tearDown()) }()
	require.NoError(t, b.setUp(t.Context()))

	figures, err := onShop(false, func(s *shop, ctx context.Context) ([]figure, error) {
		figures, err := s.saves(ctx, 1)
		require.NoError(t, err)

		require.NoError(t, s.exec(ctx, "UPDATE wp_postmeta SET meta_value = 10 WHERE meta_key = '_price'"))
		_, err = s.audit(ctx, s.bareLoop(), productSaves)
		require.ErrorContains(t, err, "price at 10")

		require.NoError(t, os.WriteFile(s.path("trace"), []byte("5 done 1 1000 1\n"), 0o600))
		_, err = s.audit(ctx, s.bareLoop(), productSaves)
		require.ErrorContains(t, err, "skipped its shutdown work")
		return figures, nil
	})(b, t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, figures)
}
