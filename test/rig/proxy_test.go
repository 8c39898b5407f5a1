package rig_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func proxied(t *testing.T) (*rig.Proxy, *sqlx.DB) {
	t.Helper()
	db := rigtest.Database(t)
	proxy, err := rig.StartProxy(t.Context(), db.Server.Port)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)

	config, err := mysql.ParseDSN(db.DSN)
	require.NoError(t, err)
	config.Addr = fmt.Sprintf("127.0.0.1:%d", proxy.Port)
	pool, err := sqlx.ConnectContext(t.Context(), "mysql", config.FormatDSN())
	require.NoError(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return proxy, pool
}

func TestProxyRefusesAndCuts(t *testing.T) {
	t.Parallel()
	proxy, pool := proxied(t)

	proxy.Refuse(true)
	require.NoError(t, pool.PingContext(t.Context()), "an open connection goes on")
	proxy.Cut()
	require.Error(t, pool.PingContext(t.Context()))
	proxy.Refuse(false)
	assert.NoError(t, pool.PingContext(t.Context()))
}

func TestProxyFallsSilent(t *testing.T) {
	t.Parallel()
	proxy, pool := proxied(t)

	proxy.Blackhole(true)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, pool.PingContext(ctx), context.DeadlineExceeded)
	proxy.Blackhole(false)
	assert.NoError(t, pool.PingContext(t.Context()))
}

func TestProxyLosesOnlyTheReplyToACommit(t *testing.T) {
	t.Parallel()
	proxy, pool := proxied(t)
	pool.MustExecContext(t.Context(), "CREATE TABLE kept (id int)")
	insert := func() error {
		tx := pool.MustBeginTx(t.Context(), nil)
		tx.MustExecContext(t.Context(), "INSERT INTO kept VALUES (1)")
		return tx.Commit()
	}

	proxy.LoseNextCommitReply()
	require.Error(t, insert())
	require.NoError(t, insert())

	assert.Equal(t, "2", queryString(t, pool, "SELECT COUNT(*) FROM kept"))
	assert.Equal(t, 1, proxy.LostReplies())
}
