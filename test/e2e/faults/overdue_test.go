package faults_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestHandlerThatIgnoresItsContextIsReportedAndNotRunTwice(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := goOnly(t)
	id := env.Add("overdue", `{"tag":"overdue","until":"end"}`)
	behind := env.Add("go", `{}`)
	worker := env.Work("--workers=1")

	waitForLog(env, worker, "ignores its context")
	env.WaitForStatus(behind, "completed")
	env.Work()
	time.Sleep(pastGrace)

	assert.Regexp(t, `ignores its context.* job=1 handler=overdue`, worker.Stderr())
	assert.Equal(t, "processing", env.Job(id).Status)
	assert.Len(t, marks(env, "overdue"), 1)
	env.Release("end")
	assertAllRanOnce(env)
}

func TestOverdueJobDoesNotRunAgainWhileItsWorkerStops(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	id := env.Add("overdue", `{"tag":"overdue","until":"end"}`)
	worker := with(env, "FAULTS_SLOW_EXIT=1").Work("--workers=1")
	waitForLog(env, worker, "ignores its context")
	env.WithoutPHP().Work()

	worker.Signal(syscall.SIGTERM)
	env.WaitFor("the site's shutdown hook, or the end", func() bool { return worker.Exited() || len(marks(env, "exiting")) > 0 })
	time.Sleep(manyPolls)

	runs := len(marks(env, "overdue"))
	assert.True(t, runs == 1 || worker.Exited(), "the job runs again beside its first run")
	env.Release("exit")
	worker.Wait()
	env.Release("end")
	env.WaitForStatus(id, "completed")
}
