package admin_test

import (
	"testing"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// newDatabase opens an empty one.
func newDatabase(t *testing.T) (*harness.Env, *database.DB) {
	t.Helper()
	env := harness.GoOnly(t)
	return env, env.Database()
}
