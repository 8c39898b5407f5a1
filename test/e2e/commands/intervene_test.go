package commands_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestPauseAndResumeBesideAWorker(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	worker := env.Work("--queue=mail,default")
	assert.Equal(t, "Success: Queue 'mail' paused.\nSuccess: Queue 'it's' paused.\n", env.MustRun("pause", " mail, it's"))
	env.WaitForStatus(env.Add("go", `{}`), "completed") // so no claim that began before the pause is under way
	mail := env.Add("go", `{}`, columns{"queue": "mail"})
	env.WaitForStatus(env.Add("go", `{}`), "completed")
	assert.Equal(t, "pending", env.Job(mail).Status)

	assert.Equal(t, harness.Result{Stdout: "Success: Queue 'mail' resumed.\n"}, env.Run("resume", "mail"))
	env.WaitForStatus(mail, "completed")
	assert.Contains(t, env.Run("resume", "mail").Stderr, "was not paused")
	worker.Stop()
}

func TestRetryBuriedTakesEachJobOnce(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.AddMany(50, "go", `{"fail":"again"}`, columns{"status": "buried", "attempts": 3})
	env.AddMany(2000, "go", `{}`, columns{"status": "buried", "queue": "idle", "error_message": "old", "available_at": "2999-01-01"})
	done := env.Add("go", `{}`, columns{"status": "completed"})
	worker := env.Work()

	assert.Equal(t, "Success: Retried 2050 buried jobs.\n", env.MustRun("retry-buried"))
	env.WaitFor("the jobs to fail again", func() bool { return env.Count("buried") == 50 })
	worker.Stop()
	assert.Len(t, env.Trace(), 50)
	assert.Equal(t, 2000, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'pending' AND error_message IS NULL AND available_at <= UTC_TIMESTAMP()"))
	assert.Equal(t, "completed", env.Job(done).Status)
}

func addBatch(env *harness.Env, members int) int64 {
	return env.Exec(`INSERT INTO wp_queuety_batches (total_jobs, pending_jobs, failed_job_ids, options)
		VALUES (?, ?, '[]', '{"finally":"Last"}')`, members, members)
}

// counters are those of the only batch.
func counters(env *harness.Env) string {
	return fmt.Sprintf("pending %d, failed %d, finished %d", env.Int("SELECT pending_jobs FROM wp_queuety_batches"),
		env.Int("SELECT failed_jobs FROM wp_queuety_batches"), env.Int("SELECT COUNT(finished_at) FROM wp_queuety_batches"))
}

func TestRunningJobsAreStoppedAndCountedOnce(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	buried := env.AddMany(4, "go", `{"until":"end"}`, columns{"batch_id": addBatch(env, 4)})
	deleted, revived := buried+1, buried+2
	worker := env.Work("--workers=8")
	env.WaitForMarks(4)

	assert.Equal(t, harness.Result{Stdout: "Success: Job #1 buried.\n"}, env.Run("bury", "1"))
	assert.Equal(t, "Success: Job #2 deleted.\n", on(env, "delete", deleted))
	on(env, "bury", revived)
	assert.Equal(t, "Success: Job #3 scheduled for retry.\n", on(env, "retry", revived))
	assert.Equal(t, "pending 1, failed 3, finished 0", counters(env))

	env.WaitForMarks(5)
	env.WaitFor("the claims to end", func() bool { return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_claims") == 2 })
	env.Release("end")
	env.WaitFor("the rest to complete", func() bool { return env.Count("completed") == 2 })
	worker.Stop()
	assert.Equal(t, "buried", env.Job(buried).Status)
	assert.Equal(t, []string{"started", "started", "completed"}, env.Events(revived))
	assert.Equal(t, "pending 0, failed 3, finished 1", counters(env))
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_callbacks"))
}

func TestAMemberThatWasCountedIsNotCountedAgain(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	member := columns{"batch_id": addBatch(env, 4), "max_attempts": 1}
	completed, failed := env.Add("go", `{}`, member), env.Add("go", `{"fail":"its own"}`, member)
	env.MustRun("flush")
	stock := env.Add("go", `{}`, member, columns{"status": "processing", "attempts": 1})
	last := env.Add("go", `{}`, member)
	const want = "pending 2, failed 1, finished 0"
	assert.Equal(t, want, counters(env))

	on(env, "bury", failed)
	assert.Equal(t, "its own", *env.Job(failed).ErrorMessage)
	for _, id := range []int64{completed, failed} {
		for _, command := range []string{"bury", "retry", "bury", "retry", "delete"} {
			on(env, command, id)
		}
	}
	assert.Contains(t, env.Run("bury", fmt.Sprint(stock)).Stderr, "not in the fleet")
	assert.Equal(t, want, counters(env))

	env.Add("go", `{}`, columns{"depends_on": last})
	assert.Contains(t, env.Run("delete", fmt.Sprint(last)).Stderr, "depend on this one")
	assert.Equal(t, "pending 1, failed 2, finished 0", counters(env))
}
