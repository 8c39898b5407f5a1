package limits

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWaitingJobsHoldUpNothingAndStayUntouched(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=2 1h")
	env.MustRun("limit", "set", "span", "3", "1h")
	first := env.AddMany(10_000, "limited", "{}")
	next := env.Job(first + 2)
	env.AddMany(5, "span", "{}")

	worker := env.Work()
	letWorkersLook(env)
	waitForCompleted(env, "span", 3)
	letWorkersLook(env)
	worker.Stop()

	assert.Equal(t, 2, jobsOf(env, "limited", "completed"))
	assert.Equal(t, 3, jobsOf(env, "span", "completed"))
	assert.Equal(t, next, env.Job(next.ID))
	assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'pending' AND (attempts > 0 OR reserved_at IS NOT NULL)"))
	assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_logs log JOIN wp_queuety_jobs job ON job.id = log.job_id WHERE job.status = 'pending'"))
}

func TestFlushAndOnceSayWhatWaits(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=2 1h")
	env.AddMany(5, "limited", "{}")
	const waiting = `3 jobs of limited wait for the rate limit of 2 in 3600s; a place frees in (5\d min( \d+ s)?|1 h)\.`

	said := env.MustRun("flush")
	assert.Contains(t, said, "Flushed 2 jobs.")
	assert.Regexp(t, waiting, said)
	assert.Regexp(t, waiting, env.MustRun("work", "--once"))

	behind := env.Add("free", "{}")
	env.MustRun("work", "--once")
	assert.Equal(t, "completed", env.Job(behind).Status)
	assert.Equal(t, 3, env.Count("pending"))
}
