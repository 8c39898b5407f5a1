package commands_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// connections counts those of the site's user, who sees no others.
func connections(env *harness.Env) int {
	return env.Int("SELECT COUNT(*) FROM information_schema.processlist")
}

// capUser bounds the connections of the site's user, of which the test keeps one.
func capUser(env *harness.Env, most int) {
	env.DB.SQL.SetMaxOpenConns(1)
	env.WaitFor("the harness's idle connections to close", func() bool { return connections(env) == 1 })
	env.DB.Server.Root.MustExecContext(env.T.Context(), "ALTER USER ?@'%' WITH MAX_USER_CONNECTIONS ?", env.DB.User, most)
}

func TestWorkerStaysWithinTheUsersCap(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	env.Program = "github.com/queuety-worker/queuety-worker"
	env.AddMany(100, phpHandler, `{"sleep_ms":50}`)
	capUser(env, 14)
	const leaves = "that leaves 4 of 16 slots for PHP jobs"
	assert.Regexp(t, leaves+`\n.*Fix: raise the user's max_user_connections to 28 or more, or give --workers=4`, env.MustRun("doctor", "--workers=16"))

	worker, peak := env.Work("--workers=16"), 0
	env.WaitFor("the jobs", func() bool {
		peak = max(peak, connections(env))
		return env.Count("completed") == 100
	})

	assert.LessOrEqual(t, peak, 12)
	assert.Equal(t, 100, env.Int("SELECT SUM(attempts) FROM wp_queuety_jobs"))
	assert.Regexp(t, leaves+"; raise the user's max_user_connections to 28", worker.Stop().Stderr)
}

func TestCapCutsNoSlotOfGoHandlers(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	capUser(env, 12)
	env.AddMany(6, phpHandler, `{"until":"end"}`)
	env.AddMany(6, "go", `{"until":"end"}`)

	worker := env.Work("--workers=16")

	env.WaitForMarks(8)
	assert.Contains(t, worker.Stderr(), "2 of 16 slots")
	assert.Equal(t, 4, env.Count("pending"))
	env.Release("end")
	env.WaitFor("the jobs", func() bool { return env.Count("completed") == 12 })
}

func TestSlotsFollowWhatOthersHold(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	capUser(env, 24)
	peer := env.Work("--workers=8", "--queue=other")
	env.AddMany(8, phpHandler, `{"until":"end"}`)

	worker := env.Work("--workers=8")
	assert.Regexp(t, "1 other worker has a share; that leaves 3 of 8 slots", worker.Stderr())
	env.WaitForMarks(3)
	env.WaitFor("the first to make room", func() bool { return strings.Contains(peer.Stderr(), "3 of 8 slots") })
	assert.Equal(t, 5, env.Count("pending"))

	peer.Stop()
	env.WaitForMarks(8)
	env.Release("end")
}

func TestSmallestCapWorksAndASmallerIsRefused(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	env.Add(phpHandler, `{"fail":"no"}`, columns{"max_attempts": 1})
	env.AddMany(5, `Plain\Limited`, `{}`)
	capUser(env, 5)

	refusal := env.Run("work")
	assert.Equal(t, 1, refusal.Code)
	require.Regexp(t, `max_user_connections is 5, .* set it to 9 or more`, refusal.Stderr)
	assert.Contains(t, env.Run("doctor").Stdout, "Fix: set it to 9 or more")
	env.MustRun("status")

	capUser(env, 9)
	assert.Contains(t, env.MustRun("flush"), "Flushed 3 jobs")
}

func TestHandlersQueriesStayWithinTheCapAndHoldUpNoJob(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{}).WithoutPHP()
	env.Program = "github.com/queuety-worker/queuety-worker/test/e2e/fleet/fleetworker"
	capUser(env, 16)
	env.AddMany(12, "go_transaction", `{"until":"end"}`)
	worker := env.Work("--workers=16")

	// Of 16, the site keeps 3 and the worker 9. Each handler that gets one of the others dispatches a job.
	env.WaitFor("the follow-up jobs", func() bool { return env.Count("completed") == 4 })
	env.WaitForStatus(env.Add("go", `{}`), "completed")
	assert.Equal(t, 5, env.Count("completed"))
	env.Release("end")
	env.WaitFor("the jobs", func() bool { return env.Count("completed") == 25 })
	worker.Stop()
}
