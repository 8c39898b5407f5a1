package limits

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// Galera's row locks are local to a node. Nodes meet only when both write a row, and one of them then fails.
func TestWorkersOnTwoNodesOfGalera(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	nodes := rigtest.Galera(t)
	db, err := nodes[0].NewDatabase(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	env := harness.On(t, db, nil)
	env.Program = program
	env.MustRun("recover")
	viaSecond := *db
	viaSecond.DSN = strings.Replace(db.DSN, fmt.Sprint(":", nodes[0].Port, ")"), fmt.Sprint(":", nodes[1].Port, ")"), 1)
	other := env.Within(t, "QUEUETY_WORKER_DSN="+viaSecond.DSN)
	other.DB = &viaSecond

	t.Run("of two claims inside the gate only one commits", func(t *testing.T) {
		var claims []*database.Tx
		for _, node := range []*harness.Env{env, other} {
			store, err := queue.NewStore(t.Context(), node.Database(), nil)
			require.NoError(t, err)
			claim, err := store.DB.Begin(t.Context())
			require.NoError(t, err)
			defer claim.End()
			inside, err := admission.TryGate(t.Context(), claim)
			require.NoError(t, err)
			require.True(t, inside)
			claims = append(claims, claim)
		}
		require.NoError(t, claims[0].Commit(t.Context()))
		assert.True(t, database.IsConflict(claims[1].Commit(t.Context())))
	})

	// With a queue each, no job's row brings the nodes into conflict.
	fleet := []*harness.Process{env.Work("--queue=a,default", "--workers=16"), other.Work("--queue=b,default", "--workers=16")}
	for _, queue := range []string{"a", "b"} {
		env.WaitForStatus(env.Add("free", tagged("look"), harness.Columns{"queue": queue}), "completed")
	}

	t.Run("a limit is exact", func(t *testing.T) {
		env := env.Within(t)
		env.MustRun("limit", "set", "limited", "5", "200ms")
		for _, queue := range []string{"a", "b"} {
			env.AddMany(50, "limited", tagged("limited"), harness.Columns{"queue": queue})
		}
		waitForCompleted(env, "limited", 100)
		assert.Equal(t, 5, worstWindow(env, "limited", 0.2))
	})

	t.Run("a quota is exact", func(t *testing.T) {
		env := env.Within(t)
		env.MustRun("quota", "set", "api", "5/200ms", "--handlers=span")
		for _, queue := range []string{"a", "b"} {
			env.AddMany(30, "span", tagged("call"), harness.Columns{"queue": queue})
		}
		waitForCompleted(env, "span", 60)
		assert.Equal(t, 5, worstWindow(env, "call", 0.2))
	})

	t.Run("each job runs once", func(t *testing.T) {
		env := env.Within(t)
		env.MustRun("limit", "set", "limited", "100000", "1h")
		// Each node's claims then mix jobs that need the fleet's lock with jobs that both nodes want.
		for range 60 {
			env.AddMany(10, "free", tagged("once"))
			env.AddMany(5, "limited", tagged("once"), harness.Columns{"queue": "a"})
			env.AddMany(5, "limited", tagged("once"), harness.Columns{"queue": "b"})
		}
		env.WaitFor("all jobs to complete", func() bool { return env.Count("pending")+env.Count("processing") == 0 })
		for _, worker := range fleet {
			assert.NotContains(t, worker.Stop().Stderr, "ERROR")
		}
		assert.Equal(t, 1200, worstWindow(env, "once", 3600))
		assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status <> 'completed' OR attempts <> 1"))
		assert.Equal(t, 2*env.Count("completed"), env.Int("SELECT COUNT(*) FROM wp_queuety_logs"))
	})
}
