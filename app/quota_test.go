package app_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestQuotaIsSetSeenHeldAndRemoved(t *testing.T) { //nolint:paralleltest // it runs in this process
	env := goOnly(t)
	env.MustRun("quota", "set", "api", "9/1s", "--handlers=go")
	assert.Contains(t, env.MustRun("quota", "set", "API", "50/10s", "3/1d", "--handlers=go", "--per=tag", "--units=n"), "takes the place of api 9/1s")
	const key = `\u001b[2J<b>`
	waiting := env.AddMany(2, "go", `{"tag":"`+key+`","n":2}`) + 1

	assert.Contains(t, env.MustRun("flush"), `1 job of go waits for the quota api, key "\x1b[2J<b>", at 3/1d; a place frees in `)
	assert.Regexp(t, `2 of 3/1d are used, and the job takes 2. That lasts until 20\S+ \S+ UTC`, env.MustRun("inspect", fmt.Sprint(waiting)))
	assert.NotContains(t, env.MustRun("quota", "list"), "\x1b")

	long := strings.Repeat("k", 300)
	env.MustRun("quota", "hold", "api", "5m", "--key="+long)
	held, free := env.Add("go", `{"tag":"`+long+`"}`), env.Add("go", `{"tag":"`+long+`2"}`)
	env.MustRun("flush")
	assert.Equal(t, []string{"pending", "completed"}, []string{env.Job(held).Status, env.Job(free).Status})
	listed := harness.Decode[[]map[string]any](env, "quota", "list", "--format=json")
	require.Len(t, listed, 3*2)
	assert.Equal(t, "hold", listed[0]["waits_for"])
	assert.Subset(t, listed[3], map[string]any{"key": "\x1b[2J<b>", "max": 3.0, "window": 86400.0, "used": 2.0})

	env.MustRun("quota", "hold", "api", "1h")
	assert.Contains(t, env.MustRun("quota", "release", "api", fmt.Sprint("--key=", listed[0]["key"])), "Ended 1 hold")
	assert.Contains(t, env.MustRun("flush"), "2 jobs of go wait for the hold on the quota api")
	env.MustRun("quota", "release", "api")
	assert.Contains(t, env.MustRun("flush"), "Flushed 1 jobs")
	env.MustRun("quota", "unset", "api")
	assert.Contains(t, env.MustRun("flush"), "Flushed 1 jobs")
}

func TestWaitOfOneKeyIsNotGivenForOthers(t *testing.T) { //nolint:paralleltest // it runs in this process
	env := goOnly(t)
	env.MustRun("quota", "set", "api", "10/1h", "--handlers=go", "--per=tag", "--units=n")
	heavy := env.AddMany(2, "go", `{"tag":"x","n":6}`) + 1
	light := env.Add("go", `{"tag":"x"}`)
	assert.Contains(t, env.MustRun("flush"), `2 jobs of go wait, the oldest for the quota api, key "x"`)

	assert.Contains(t, env.MustRun("inspect", fmt.Sprint(light)), fmt.Sprintf(`behind job #%d, which is heavier and has to wait: The quota api, key "x"`, heavy))
	assert.NotContains(t, env.MustRun("inspect", fmt.Sprint(env.Add("go", `{"tag":"y"}`))), "The quota")
}

func TestQuotaCommandsNameWhatIsWrong(t *testing.T) { //nolint:paralleltest // it runs in this process
	env := goOnly(t)
	env.MustRun("quota", "set", "plain", "1/1s", "--handlers=go")
	for args, cause := range map[string]string{
		"set api": "MAX/WINDOW is missing", "set api 40 10s": "not a MAX/WINDOW", "set api 4/soon": "WINDOW is", "unset api": "no quota", "release api": "no quota",
		"hold api 5m": "no quota", "hold plain 0": "TIME is", "hold plain 5m --key=a": "has no --per",
	} {
		result := env.Run(strings.Fields("quota " + args)...)
		assert.Equal(t, 1, result.Code, args)
		assert.Contains(t, result.Stderr, cause, args)
	}
}

func TestQuotaSetWarnsOfWhatWouldNotBeCounted(t *testing.T) { //nolint:paralleltest // it runs in this process
	env := goOnly(t)
	assert.Contains(t, env.Run("quota", "set", "api", "1/1s").Stderr, "no handler is known to declare")
	assert.Contains(t, env.Run("quota", "set", "api", "1/1s", "--handlers=go,og").Stderr, "name=og")
}

func TestListsAndLogsSayWhyJobsWait(t *testing.T) { //nolint:paralleltest // it runs in this process
	env := goOnly(t)
	env.MustRun("quota", "set", "api", "10/1h", "--handlers=go", "--units=n")
	id := env.AddMany(2, "go", `{"n":6}`)
	env.MustRun("flush")
	assert.Subset(t, harness.Decode[[]map[string]any](env, "quota", "list")[0], map[string]any{"waits_for": "10/1h", "next_units": 6.0, "pending": 1.0})

	signal := attempt.Signal{Kind: attempt.Asked, Delay: time.Hour}
	require.NoError(t, admission.HoldAsAsked(t.Context(), env.Database(), []rows.Bucket{admission.HandlerBucket("sync")}, signal))
	assert.Regexp(t, `\nsync .* 3\d\d\d .*Held, because a handler asked to retry later`, env.MustRun("limit", "list"))

	env.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, event, context) VALUES (?, 'go', 'retried', '{"message":"because api.test answered 429"}')`, id)
	for _, args := range [][]string{{"log"}, {"inspect", fmt.Sprint(id)}} {
		assert.Regexp(t, `retried .* because api.test answered 429`, env.MustRun(args...))
	}
}
