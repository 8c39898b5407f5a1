package commands_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestOnceRunsOneJob(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	const printed = "Starting worker on queue: mail,default (once)\nSuccess: Worker stopped.\n"
	once := strings.Fields("work --once --queue=mail,default --workers=8")
	assert.Equal(t, printed, env.MustRun(once...), "an empty queue ends it too")

	env.AddMany(50, "go", `{"tag":"later"}`)
	env.Add("go", `{"tag":"urgent"}`, harness.Columns{"priority": 3})
	env.Add("go", `{"tag":"mail","fail":"no luck"}`, harness.Columns{"queue": "mail"})
	assert.Equal(t, printed, env.MustRun(once...))
	assert.Equal(t, []string{"mail"}, env.Tags(), "a failed attempt is the one job")

	assert.Equal(t, "Success: Flushed 1 jobs.\n", env.MustRun("flush", "--once"))
	assert.Equal(t, []string{"mail", "urgent"}, env.Tags())
	assert.Equal(t, 2, env.Int("SELECT SUM(attempts) FROM wp_queuety_jobs"))
}

func TestFlushEndsWhenNothingCanRunNow(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.Add("go", `{}`)
	env.Add("go", `{"fail":"retried"}`)
	env.Add("go", `{"fail":"buried"}`, harness.Columns{"max_attempts": 1})
	env.Add("go", `{}`, harness.Columns{"available_at": time.Now().UTC().Add(time.Hour)})
	env.Add("go", `{}`, harness.Columns{"queue": "other"})
	env.AddMany(3, "go_limited", `{}`)

	result := env.Run("flush")

	assert.Zero(t, result.Code, "a failed job is not the command's failure")
	assert.Regexp(t, `\ASuccess: Flushed 5 jobs.\n1 job of go_limited waits for .*limit.*; a place frees in \d+ (h|min).*\n\z`, result.Stdout)
	assert.Contains(t, result.Stderr, "job buried")
	assert.NotContains(t, result.Stderr, "Flushing", "a pipe gets no progress")
	assert.NotContains(t, result.Stderr, "\x1b")
	assert.Equal(t, 4, env.Count("pending"))
}

func TestQuietPrintsErrorsOnly(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{Config: "echo 'noise';"}).Within(t, "QUEUETY_WORKER_ALLOW_ROOT=")
	env.Add(phpHandler, `{"fail":"no luck"}`)
	env.AddMany(3, `Plain\Limited`, `{}`)

	assert.Equal(t, harness.Result{}, env.Run("dispatch", "go", "--quiet"))
	assert.Equal(t, harness.Result{}, env.Run("--quiet", "work", "--once"))
	assert.Equal(t, harness.Result{}, env.Within(t, "QUEUETY_WORKER_QUIET=1").Run("flush"))
	assert.Equal(t, 3, env.Count("completed"))
	env.AssertRefused(strings.Fields("flush --quiet --table-prefix=other_"), "other_queuety_jobs")
	assert.Contains(t, env.Within(t, "QUEUETY_WORKER_QUIET=1").MustRun("flush", "--quiet=false"), "Flushed 0 jobs")
}

func TestWorkersIsHowManyJobsRunAtOnce(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t).Within(t, "QUEUETY_WORKER_WORKERS=010")
	env.AddMany(15, "go", `{"until":"go"}`)

	worker := env.Work()
	env.WaitForMarks(10)
	assert.Equal(t, 10, env.Count("processing"))
	env.Release("go")
	env.WaitFor("all jobs", func() bool { return env.Count("completed") == 15 })

	assert.Equal(t, "Starting worker on queue: default\nSuccess: Worker stopped.\n", worker.Stop().Stdout)
}
