package limits

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOperatorSteersARunningFleet(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=6 1h")
	env.Work()
	env.Work()
	settlesAt := func(completed int) {
		t.Helper()
		waitForCompleted(env, "limited", completed)
		letWorkersLook(env)
		require.Equal(t, 12-completed, jobsOf(env, "limited", "pending"))
	}

	// The jobs follow at once: a tighter limit has no delay at all.
	assert.Contains(t, env.MustRun("limit", "set", "limited", "2", "1h"), "Limited limited to 2 in 3600s.")
	env.AddMany(12, "limited", "{}")
	settlesAt(2)
	env.MustRun("limit", "set", "limited", "4", "1h")
	settlesAt(4)
	env.MustRun("limit", "unset", "limited")
	settlesAt(6)
	env.MustRun("limit", "set", "limited", "9", "1h")
	settlesAt(9)
}

func TestLimitList(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=3 1h")
	assert.Equal(t, []listed{{Handler: "limited", Source: "config", Max: 3, Window: 3600}}, list(env), "before any worker has run")

	addLogs(env, 2, "limited", "completed", 600, "+00:00")
	env.AddMany(5, "limited", `{"until":"listed"}`)
	env.Work()
	env.WaitForMarks(1)
	limit := list(env)[0]
	assert.InDelta(t, 2940, limit.FreesIn, 61)
	limit.FreesIn = 0
	assert.Equal(t, listed{Handler: "limited", Source: "config", Max: 3, Window: 3600, Used: 2, Running: 1, Waiting: 4}, limit)
	assert.Regexp(t, `^Handler +Max +Window +Source +Used +Running +Waiting +Frees in +Last given +Hold\nlimited +3 +3600 +config +2 +1 +4 +\d+ +[\d-]+ [\d:]+ +-\n$`,
		env.MustRun("limit", "list"))
}
