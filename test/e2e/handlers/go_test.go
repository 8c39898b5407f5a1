package handlers

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

func endBy(how string) string {
	return fmt.Sprintf(`{"by":%q}`, how)
}

func TestGoHandlerGetsItsJobAndATypedPayload(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	payload := `{"id":9007199254740993,"notes":[],"lines":[{"quantity":2}],"unknown":true,"__queuety_runtime":{"max_attempts":7}}`
	id := env.Add("typed", payload, columns{"priority": 2, "attempts": 1, "queue": "shop"})
	unfit := env.Add("typed", `{"lines":[{"quantity":"two"}]}`, columns{"queue": "shop"})

	env.MustRun("flush", "--queue=shop")

	want := fmt.Sprintf(`{"job":{"ID":%d,"Queue":"shop","Handler":"typed","Priority":2,"Attempt":2,"MaxAttempts":7,"Payload":%s},`+
		`"order":{"ID":9007199254740993,"Notes":{},"Lines":[{"Quantity":2}]}}`, id, payload)
	assert.Equal(t, want, string(markOf(t, env, "typed").Data))
	assert.Contains(t, burialOf(t, env, unfit).message, `found string "two", want int`)
	assert.Equal(t, 1, env.Job(unfit).Attempts)
}

func TestGoFailuresAreStoredWithTheirCause(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	const timeout = `Queuety\Exceptions\TimeoutException`
	cases := []struct {
		name, handler, payload string
		want                   failure // patterns
	}{
		{"panic", "end", endBy("panic"), failure{"panic", "^panic: boom$", `main\.end\(.*\n.*program/main\.go:\d+`}},
		{"nil pointer", "end", endBy("nil pointer"), failure{"panic", "nil pointer dereference", `main\.end\(`}},
		{"Goexit", "end", endBy("goexit"), failure{"panic", `runtime\.Goexit`, `main\.end\(`}},
		{"long text", "end", endBy("long text"), failure{goKind.errorClass, "^" + strings.Repeat("é{1000}", 30) + "[^\ufffd]*$", "^$"}},
		{"bad text", "end", endBy("bad text"), failure{goKind.errorClass, "^caf.* au lait$", "^$"}},
		{"Timeout", "hasty", `{"until":"never"}`, failure{timeout, `^Job exceeded maximum execution time of 0\.05 seconds\.$`, "^$"}},
		{
			"the payload's timeout", "hasty", `{"until":"never","__queuety_runtime":{"timeout_seconds":1}}`,
			failure{timeout, "of 1 seconds", "^$"},
		},
	}
	ids := make([]int64, len(cases))
	for i, c := range cases {
		ids[i] = env.Add(c.handler, c.payload, oneAttempt)
	}
	retried := env.Add("end", endBy("panic"))

	env.MustRun("flush", "--workers=1")

	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.want.assertMatches(t, burialOf(t, env, ids[i])) })
	}
	assert.Equal(t, []string{"started", "failed", "retried"}, env.Events(retried))
}

func TestBuryAndSnooze(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	burials := map[int64]string{
		env.Add("end", endBy("bury")):         "open photo.jpg: file does not exist",
		env.Add("end", endBy("wrapped bury")): "resize: open photo.jpg: file does not exist",
	}
	snoozes := map[int64]string{
		env.Add("end", endBy("snooze"), oneAttempt):         "snoozed for 1h0m0s",
		env.Add("end", endBy("wrapped snooze"), oneAttempt): "not yet: snoozed for 1h0m0s",
	}

	env.MustRun("flush")

	for id, message := range burials {
		assert.Equal(t, message, burialOf(t, env, id).message)
		assert.Equal(t, []string{"started", "buried"}, env.Events(id))
	}
	for id, note := range snoozes {
		assertPutOff(t, env, id, 3600)
		assert.Zero(t, env.Job(id).Attempts)
		require.Equal(t, []string{"started", "retried"}, env.Events(id))
		assert.JSONEq(t, fmt.Sprintf(`{"message":%q}`, note), text(env.Logs(id)[1].Context))
	}
}

func TestGoMiddleware(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	plain := env.Add("wrapped", tagged("handler"))
	skipped := env.Add("wrapped", `{"tag":"skipped","outer skips":1}`)
	swallowed := env.Add("wrapped", `{"tag":"swallowed","fail":"oops","inner swallows":1}`)
	failed := env.Add("wrapped", `{"tag":"failed","outer fails afterwards":1}`, oneAttempt)

	env.MustRun("flush", "--workers=1")

	assert.Equal(t, []string{"outer", "inner", "handler", "outer", "outer", "inner", "swallowed", "outer", "inner", "failed"}, env.Tags())
	for id, note := range map[int64]string{plain: "^$", skipped: "skipped the job", swallowed: "swallowed the error: oops"} {
		finish(t, env, id)
		assert.Regexp(t, note, text(env.Logs(id)[1].Context))
	}
	assert.Equal(t, "outer failed afterwards", burialOf(t, env, failed).message)
	assert.Equal(t, []string{"started", "buried"}, env.Events(failed))
}

func TestProgressShowsWhileTheJobRunsAndStaysAfterwards(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	id := env.Add("progress", `{"until":"seen"}`)
	done := func() int {
		return env.Int("SELECT JSON_EXTRACT(heartbeat_data, '$.done') FROM wp_queuety_jobs WHERE id = ?", id)
	}
	flush := env.Start("flush")

	env.WaitForMarks(1)
	assert.Equal(t, 3, done())

	env.Release("seen")
	flush.Wait()
	finish(t, env, id)
	assert.Equal(t, 3, done())
}

func TestGoHandlerDispatches(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	request := fmt.Sprintf(`{"Handler":"configured","Payload":{"tag":"a/é"},"Queue":"later","Priority":2,"Delay":%d,"Unique":true}`, time.Hour)
	env.AddMany(2, "dispatch", request)
	invalid := env.Add("dispatch", `{"Handler":"go","Priority":9}`, oneAttempt)

	env.MustRun("flush", "--workers=1")

	marks := env.Trace()
	require.Len(t, marks, 2)
	assert.Equal(t, marks[0].Data, marks[1].Data, "a unique job is dispatched once")
	id, err := strconv.ParseInt(string(marks[0].Data), 10, 64)
	require.NoError(t, err)
	job := env.Job(id)
	assert.Equal(t, []any{"configured", `{"tag":"a\/\u00e9"}`, "later", 2, 4}, []any{job.Handler, job.Payload, job.Queue, job.Priority, job.MaxAttempts})
	assert.WithinDuration(t, time.Now().Add(time.Hour), job.AvailableAt, 10*time.Minute)
	assert.Contains(t, burialOf(t, env, invalid).message, "the priority is 9")
}

func TestMistakeInRegisterStopsTheProgram(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	env.Vars = append(env.Vars, "ALSO_REGISTER=go")
	id := env.Add("go", "[]")

	result := env.Run("flush")

	assert.Equal(t, 1, result.Code)
	assert.Equal(t, "Error: register \"go\": the name is already registered\n", result.Stderr)
	assertUntouched(t, env, id)
}

func TestGoOnlyWorkerLeavesOtherJobsUntouched(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	env.Vars = append(env.Vars, "PATH="+t.TempDir())
	urgent := columns{"priority": 3}
	others := []int64{
		env.Add(phpKind.act, "[]", urgent),
		env.Add(phpKind.act, "{unreadable", urgent),
		env.Add("GO", "[]", urgent),
		env.Add("go ", "[]", urgent),
	}
	env.AddMany(3000, "foreign", "[]")
	ours := env.Add("go", "[]")

	printed := env.MustRun("flush")

	finish(t, env, ours)
	assert.Contains(t, printed, "3000 jobs of foreign wait for a worker that has this handler.")
	assert.Equal(t, 1, env.Int("SELECT SUM(attempts) FROM wp_queuety_jobs"))
	for _, id := range others {
		assertUntouched(t, env, id)
	}
}

func TestOneBinaryServesBothKinds(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: `define('QUEUETY_MAX_EXECUTION_TIME', 1);`})
	env.Vars = append(env.Vars, `ALSO_REGISTER=Handlers\Linear`)
	first := env.Add(phpKind.act, `{"tag":"php","__queuety_runtime":{"timeout_seconds":60}}`)
	env.Add(goKind.act, tagged("go"), columns{"depends_on": first})
	env.Add(`Handlers\Linear`, tagged("taken over"))
	endless := []int64{env.Add(goKind.act, `{"until":"never"}`, oneAttempt), env.Add(phpKind.act, `{"until":"never"}`, oneAttempt)}

	flush := env.Start("flush", "--workers=1")
	require.Zero(t, flush.Wait().Code)

	assert.NotEqual(t, flush.Pid(), markOf(t, env, "php").Pid)
	assert.Equal(t, flush.Pid(), markOf(t, env, "go").Pid)
	assert.Equal(t, flush.Pid(), markOf(t, env, "taken over").Pid, "a Go handler takes the place of a PHP one of its name")
	for _, id := range endless {
		assert.Equal(t, "Job exceeded maximum execution time of 1 seconds.", burialOf(t, env, id).message)
	}
}
