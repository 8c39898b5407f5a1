package faults_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func isGone(pid int) bool {
	return syscall.Kill(pid, 0) != nil
}

// takeOver starts a second worker, and waits until it runs the jobs.
func takeOver(env *harness.Env, ids ...int64) (successor *harness.Env) {
	env.T.Helper()
	successor = env.Apart(env.T)
	successor.Work("--workers=2")
	successor.WaitForMarks(len(ids))
	return successor
}

// assertSuccessorFinishes checks that the first worker has written nothing since it lost the jobs.
func assertSuccessorFinishes(successor *harness.Env, ids ...int64) {
	successor.T.Helper()
	assert.Equal(successor.T, len(ids), successor.Count("processing"))
	successor.Release("end")
	waitUntilSettled(successor)
	for _, id := range ids {
		assert.Equal(successor.T, recovered, successor.Events(id))
	}
}

func TestFrozenWorkerStopsTheJobsItLost(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	ids := []int64{env.Add("watched", `{"tag":"go","until":"end"}`), env.Add(phpAct, `{"tag":"php","until":"end"}`)}
	worker := env.Work("--workers=2")
	waitForStarts(env, ids...)
	php := waitForTag(env, "php").Pid

	worker.Signal(syscall.SIGSTOP)
	successor := takeOver(env, ids...)
	worker.Signal(syscall.SIGCONT)

	waitForTag(env, "go ended")
	env.WaitFor("the PHP process to be ended", func() bool { return isGone(php) })
	env.WaitForStatus(env.Add("go", `{}`), "completed") // only the thawed worker has a free slot
	worker.Stop()
	assertSuccessorFinishes(successor, ids...)
}

// Last attempts are not counted when a worker dies with several jobs, so the new claims even have the old attempt's number.
func TestCutOffWorkerCannotOverwriteTheNewerAttempt(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	proxy := startProxy(t, env.DB)
	ids := []int64{env.Add("watched", `{"tag":"quick","until":"end"}`, lastAttempt), env.Add("watched", `{"tag":"slow","until":"never"}`, lastAttempt)}
	worker := through(env, proxy, nil).Work("--workers=2")
	waitForStarts(env, ids...)

	proxy.Blackhole(true)
	env.Release("end")
	successor := takeOver(env, ids...)
	proxy.Blackhole(false)

	waitForTag(env, "slow ended")
	assert.Contains(t, worker.Stop().Stderr, "result dropped")
	assert.Equal(t, 1, env.Job(ids[0]).Attempts)
	require.Equal(t, "processing", env.Job(ids[1]).Status)
	successor.Release("never")
	env.WaitForStatus(ids[1], "completed")
	assert.Equal(t, recovered, env.Events(ids[1]))
	assertSuccessorFinishes(successor, ids[0])
}

func TestWorkerFrozenInsideATransactionLosesItsLocks(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := goOnly(t)
	id := env.Add("go", `{"until":"end"}`)
	worker := env.Work()
	waitForStarts(env, id)
	unlock := lockTable(env, "wp_queuety_logs")
	env.Release("end")
	waitForStatement(env, "INSERT INTO%queuety_logs%") // by now it has locked and changed the job's row

	worker.Signal(syscall.SIGSTOP)
	unlock()
	successor := takeOver(env, id)
	worker.Signal(syscall.SIGCONT)

	assert.Contains(t, worker.Stop().Stderr, "result dropped")
	assertSuccessorFinishes(successor, id)
}

func TestJobRetriedByHandDoesNotRunTwiceAtOnce(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
	ids := []int64{env.Add("deaf", `{"tag":"deaf","until":"end"}`), env.Add(`Faults\PluginAct`, `{"tag":"php","until":"end"}`)}
	worker := env.Work("--workers=3")
	waitForStarts(env, ids...)
	php := waitForTag(env, "php").Pid
	env.WithoutPHP().Work()

	env.Eval(`Queuety\Queuety::retry(1); Queuety\Queuety::retry(2);`)

	env.WaitFor("the PHP job to run again", func() bool { return len(marks(env, "php")) == 2 })
	assert.True(t, isGone(php), "the first run has been stopped")
	waitForLog(env, worker, "ignores its context")
	assert.Len(t, marks(env, "deaf"), 1)
	env.Release("end")
	waitUntilSettled(env)
	for _, id := range ids {
		assert.Equal(t, []string{"started", "started", "completed"}, env.Events(id))
	}
}

func TestTruncationUnderARunningWorker(t *testing.T) {
	t.Parallel()
	now := time.Now().UTC().Truncate(time.Second)
	for name, created := range map[string]time.Time{"the old job is older": now.Add(-time.Hour), "both are of the same second": now} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := goOnly(t)
			old := env.Add("reporter", `{"tag":"old","until":"never"}`, harness.Columns{"created_at": created})
			env.AddMany(50, "go", `{}`, harness.Columns{"available_at": now.Add(time.Hour)}) // ids that the worker has stepped over
			worker := env.Work()
			waitForStarts(env, old)

			env.Exec("TRUNCATE wp_queuety_jobs")
			env.Exec("TRUNCATE wp_queuety_logs")
			require.Equal(t, old, env.Add("go", `{"tag":"new","until":"end"}`, harness.Columns{"created_at": now}))
			env.AddMany(50, "go", `{}`)

			waitForTag(env, "new")
			waitForLog(env, worker, "result dropped")
			assert.Equal(t, "processing", env.Job(old).Status)
			env.Release("end")
			assertAllRanOnce(env)
			assert.Zero(t, env.Int("SELECT COUNT(heartbeat_data) FROM wp_queuety_jobs"), "the old job's progress is not the new one's")
		})
	}
}
