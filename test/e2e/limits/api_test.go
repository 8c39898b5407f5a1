package limits

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func newLimiter(env *harness.Env) *limiter.Limiter {
	env.T.Helper()
	limits, err := limiter.New(env.T.Context(), env.Open())
	require.NoError(env.T, err)
	return limits
}

type answer struct {
	Limited bool
	Seconds float64
}

func (a answer) assertFullFor(t *testing.T, seconds float64) {
	t.Helper()
	assert.True(t, a.Limited)
	assert.InDelta(t, seconds-30, a.Seconds, 31)
}

// ask runs a job whose handler puts a question to the limiter.
func ask(env *harness.Env, handler, payload string) (a answer) {
	env.T.Helper()
	id := env.Add(handler, payload)
	env.MustRun("flush")
	require.Equal(env.T, "completed", env.Job(id).Status)
	marks := env.Trace()
	require.NoError(env.T, json.Unmarshal(marks[len(marks)-1].Data, &a))
	return a
}

func TestGoAPIBindsAndSeesTheFleet(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	limits := newLimiter(env)
	state := func() answer {
		limited, err := limits.IsLimited(t.Context(), "FREE")
		require.NoError(t, err)
		wait, err := limits.TimeUntilAvailable(t.Context(), "free")
		require.NoError(t, err)
		return answer{limited, wait.Seconds()}
	}
	env.Work()
	assert.Zero(t, state(), "no limit")

	require.NoError(t, limits.Register(t.Context(), "free", 2, time.Hour))
	env.WaitForStatus(env.Add("free", "{}"), "completed")
	assert.Zero(t, state(), "one place left")

	failing := env.Add("free", `{"until":"asked","fail":"no"}`, harness.Columns{"max_attempts": 1})
	env.WaitForMarks(2)
	state().assertFullFor(t, 3600)
	env.Release("asked")
	env.WaitForStatus(failing, "buried")
	assert.Zero(t, state(), "the place is given back")

	require.ErrorContains(t, limits.Register(t.Context(), "free", 0, time.Hour), "of handler free is malformed")
	require.ErrorContains(t, limits.Register(t.Context(), "free", 1, -time.Hour), "of handler free is malformed")
	require.ErrorContains(t, limits.Register(t.Context(), " ", 1, time.Hour), "name is empty")
	assert.Equal(t, []string{"free: 2 in 3600s from dispatch"}, rules(env))
	assert.Nil(t, limiter.FromContext(t.Context()))
}

func TestGoHandlerAsksTheFleet(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=2 1h")
	assert.Zero(t, ask(env, "ask", `{"about":"limited"}`))
	addLogs(env, 2, "limited", "completed", 600, "+00:00")
	ask(env, "ask", `{"about":"limited"}`).assertFullFor(t, 3000)
}

func TestPHPHandlerAsksTheFleet(t *testing.T) {
	t.Parallel()
	site := withPlugin(t)

	t.Run("a limit that PHP never saw", func(t *testing.T) {
		env := with(afresh(t, site), "GO_LIMIT=2 1h")
		assert.Zero(t, ask(env, "php_ask", `{"about":"limited"}`))
		addLogs(env, 2, "limited", "completed", 600, "+00:00")
		ask(env, "php_ask", `{"about":"limited"}`).assertFullFor(t, 3000)
	})

	t.Run("its own run does not count", func(t *testing.T) {
		env := with(afresh(t, site), "CONFIG_LIMIT=[1,3600]")
		assert.Zero(t, ask(env, "php_ask", `{"about":"php_ask"}`))
	})

	t.Run("a limit that it has just registered", func(t *testing.T) {
		env := afresh(t, site)
		addLogs(env, 2, "mail", "completed", 600, "+00:00")
		ask(env, "php_ask", `{"about":"mail","register":[2,3600]}`).assertFullFor(t, 3000)
	})

	t.Run("recorded by hand", func(t *testing.T) {
		env := afresh(t, site)
		ask(env, "php_ask", `{"about":"geocoder","register":[2,3600],"record":2}`).assertFullFor(t, 3600)
	})
}
