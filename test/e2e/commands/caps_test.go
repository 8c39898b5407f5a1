package commands_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// connections returns the ids of those of the site's user, who sees no others.
func connections(env *harness.Env) []string {
	return env.Column("SELECT id FROM information_schema.processlist")
}

// capUser bounds the connections of the site's user, of which the test keeps one.
func capUser(env *harness.Env, most int) {
	env.DB.SQL.SetMaxOpenConns(1)
	env.WaitFor("the harness's idle connections to close", func() bool { return len(connections(env)) == 1 })
	env.DB.Server.Root.MustExecContext(env.T.Context(), "ALTER USER ?@'%' WITH MAX_USER_CONNECTIONS ?", env.DB.User, most)
}

// steadyCap leaves a worker 20 connections, and so 13 slots for PHP, whether others hold none or three.
// A worker counts them only roughly: a booting process has yet to connect, and the server lists a closed connection for a moment longer.
const steadyCap = 25

func TestWorkerStaysWithinTheUsersCap(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	env.Program = "github.com/queuety-worker/queuety-worker"
	env.AddMany(100, phpHandler, `{"sleep_ms":50,"until":"end"}`)
	capUser(env, steadyCap)
	const leaves = "that leaves 13 of 24 slots for PHP jobs"
	assert.Regexp(t, leaves+`\n.*Fix: raise the user's max_user_connections to 38 or more, or give --workers=13`, env.MustRun("doctor", "--workers=24"))

	worker := env.Work("--workers=24")
	env.WaitForMarks(13)
	env.Release("end")
	var before []string
	env.WaitFor("the jobs", func() bool {
		now := connections(env)
		lasting := slices.DeleteFunc(before, func(id string) bool { return !slices.Contains(now, id) })
		require.LessOrEqual(t, len(lasting), 20+1)
		before = now
		return env.Count("completed") == 100
	})

	assert.Equal(t, 100, env.Int("SELECT SUM(attempts) FROM wp_queuety_jobs"))
	assert.Regexp(t, leaves+"; raise the user's max_user_connections to 38", worker.Stop().Stderr)

	for range 10 {
		env.Database() // keeps a connection
	}
	assert.Regexp(t, `others hold 1\d; that leaves [1-6] of 24 slots`, env.MustRun("doctor", "--workers=24"))
}

func TestCapCutsNoSlotOfGoHandlers(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	capUser(env, steadyCap)
	env.AddMany(17, phpHandler, `{"until":"end"}`)
	env.AddMany(6, "go", `{"until":"end"}`)

	worker := env.Work("--workers=24")

	env.WaitForMarks(13 + 6)
	assert.Equal(t, 4, env.Count("pending"))
	env.Release("end")
	env.WaitFor("the jobs", func() bool { return env.Count("completed") == 17+6 })
	assert.Contains(t, worker.Stop().Stderr, "13 of 24 slots")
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
