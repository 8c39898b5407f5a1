package faults_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func kill(worker *harness.Process) {
	worker.Signal(syscall.SIGKILL)
	worker.Wait()
}

// untilItDies starts a worker, as a supervisor would, and waits for a job to end it.
func untilItDies(env *harness.Env) {
	env.T.Helper()
	require.Equal(env.T, 70, env.Run("work").Code)
}

func TestJobThatKillsItsWorkerIsBuriedAlone(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := goOnly(t)
	innocents := []int64{env.Add("go", `{"until":"end"}`, lastAttempt)}
	killer := env.Add("killer", `{"tag":"killer","sleep_ms":1000}`, harness.Columns{"max_attempts": 3})
	innocents = append(innocents,
		env.Add("go", `{"until":"end"}`, harness.Columns{"max_attempts": 2}),
		env.Add("go", `{"until":"end","sleep_ms":3000}`, harness.Columns{"max_attempts": 3}))

	untilItDies(env)
	untilItDies(env)
	env.Release("end")
	untilItDies(env)
	// A slow machine may lose a started row with the worker, which gives the killer another go.
	worker := env.Work()
	env.WaitFor("the killer to be buried", func() bool {
		if worker.Exited() {
			worker = env.Work()
		}
		return env.Job(killer).Status == "buried"
	})

	assert.Equal(t, "Stale: worker died without completing.", *env.Job(killer).ErrorMessage)
	assert.Equal(t, 3, env.Job(killer).Attempts)
	waitUntilSettled(env)
	for _, id := range innocents {
		assert.Equal(t, "completed", env.Job(id).Status)
	}
}

func TestJobThatKillsItsWorkerBeforeItsStartIsLoggedIsBuried(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := goOnly(t)
	worker := env.Work()
	unlock := lockTable(env, "wp_queuety_logs")
	killer := env.Add("killer", `{"tag":"killer"}`, lastAttempt)
	worker.Wait()
	unlock()

	untilItDies(env)
	env.Work()

	env.WaitForStatus(killer, "buried")
	assert.Equal(t, []string{"started", "buried"}, env.Events(killer))
	assert.Len(t, marks(env, "killer"), 2)
}

func TestKilledWorkersJobsComeBack(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	spare, last := env.Add("go", `{"until":"end"}`), env.Add("go", `{"until":"end"}`, lastAttempt)
	delayed := env.Add("go", `{"until":"end","__queuety_runtime":{"backoff":[3600]}}`)
	worker := env.Work()
	waitForStarts(env, spare, last, delayed)

	kill(worker)
	env.Release("end")
	env.Work()

	assert.Equal(t, 2, env.WaitForStatus(spare, "completed").Attempts)
	assert.Equal(t, 1, env.WaitForStatus(last, "completed").Attempts, "a last attempt among others is not counted")
	assert.Equal(t, recovered, env.Events(spare))
	assert.Equal(t, recovered, env.Events(last))
	assert.Equal(t, 1, env.Int(`SELECT COUNT(*) FROM wp_queuety_jobs
		WHERE status = 'pending' AND available_at > UTC_TIMESTAMP() + INTERVAL 50 MINUTE`), "the backoff applies")
	env.WaitFor("the dead worker to be forgotten", func() bool {
		return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_workers WHERE pid = ?", worker.Pid()) == 0
	})
}

func TestKilledWorkersUnstartedJobsKeepTheirAttempts(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	env.AddMany(100, "go", `{}`) // to show that the handler is quick
	worker := env.Work("--workers=2")
	waitUntilSettled(env)
	// The worker cannot hand back what it has claimed ahead while its writes are held up.
	unlock := lockTable(env, "wp_queuety_logs")
	env.AddMany(6, "go", `{"tag":"held","until":"end"}`)
	env.WaitFor("jobs to be claimed ahead", func() bool { return env.Count("processing") > 2 })

	kill(worker)
	unlock()
	require.LessOrEqual(t, len(marks(env, "held")), 2)
	env.Release("end")
	env.Work()

	assertAllRanOnce(env)
}

func TestRecoverTakesOnlyTheJobsOfDeadWorkers(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	var ids []int64
	for _, maxAttempts := range []int{3, 1} {
		ids = append(ids, env.Add("go", `{"until":"never"}`, harness.Columns{"max_attempts": maxAttempts}))
		worker := env.Work()
		waitForStarts(env, ids...)
		kill(worker)
	}
	alive := env.Add("go", `{"until":"end"}`, harness.Columns{"queue": "other"})
	env.Start("flush", "--queue=other") // which recovers nothing itself
	waitForStarts(env, alive)
	// Even a live worker's report may be this old, just after an outage.
	env.Exec("UPDATE wp_queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 MINUTE")

	assert.Contains(t, env.MustRun("recover"), "Recovered 2 stale jobs.")

	assert.Equal(t, "pending", env.Job(ids[0]).Status)
	assert.Equal(t, []string{"started", "buried"}, env.Events(ids[1]))
	env.Release("end")
	env.WaitForStatus(alive, "completed")
	assert.Equal(t, ranOnce, env.Events(alive))
}
