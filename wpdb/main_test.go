package wpdb_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func TestMain(m *testing.M) {
	rigtest.Main(m)
}

// newStore opens an empty database for the default queue.
func newStore(t *testing.T) (*harness.Env, *wpdb.Store) {
	t.Helper()
	env := harness.GoOnly(t)
	store, err := wpdb.NewStore(t.Context(), env.Open(), rows.Scope{Queues: []string{"default"}})
	require.NoError(t, err)
	return env, store
}
