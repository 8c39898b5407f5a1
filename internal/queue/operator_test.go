package queue_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/waiting"
)

func init() {
	queue.Operator.Why = func(t testing.TB, store *queue.Store, id int64) string {
		job, err := admin.ReadJob(t.Context(), store.DB, id, 1000)
		require.NoError(t, err)
		reasons, err := waiting.Explain(t.Context(), store, job, waiting.Code{})
		require.NoError(t, err)
		require.NotEmpty(t, reasons)
		return reasons[0].Text
	}
	queue.Operator.Members = func(t testing.TB, store *queue.Store) []fleet.Member {
		workers, err := admin.ReadFleet(t.Context(), store.DB)
		require.NoError(t, err)
		return workers.Members
	}
	queue.Operator.Retry = func(t testing.TB, store *queue.Store, id int64) {
		_, err := admin.Retry(t.Context(), store.DB, id, "buried")
		require.NoError(t, err)
	}
}
