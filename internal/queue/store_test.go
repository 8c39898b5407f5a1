package queue_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

// newStore opens an empty database for the default queue.
func newStore(t *testing.T) (*harness.Env, *queue.Store) {
	t.Helper()
	env := harness.GoOnly(t)
	store, err := queue.NewStore(t.Context(), env.Database(), []string{"default"})
	require.NoError(t, err)
	return env, store
}
