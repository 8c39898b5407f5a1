package faults_test

import (
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestLostCommitReply(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	proxy := startProxy(t, env.DB)
	worker := through(env, proxy, nil).Work()

	proxy.LoseNextCommitReply()
	claimed := env.Add("go", `{"tag":"claimed"}`, lastAttempt)
	assert.Equal(t, 1, env.WaitForStatus(claimed, "completed").Attempts)
	assert.Equal(t, ranOnce, env.Events(claimed))
	require.Equal(t, 1, proxy.LostReplies())

	batch := env.Exec("INSERT INTO wp_queuety_batches (total_jobs, pending_jobs, failed_job_ids, options) VALUES (2, 2, '[]', '{}')")
	member := env.Add("go", `{"tag":"member","until":"succeed"}`, harness.Columns{"batch_id": batch})
	failing := env.Add("go", `{"tag":"failing","until":"fail","fail":"no"}`, harness.Columns{"max_attempts": 2})
	waitForStarts(env, member, failing)
	for i, release := range []string{"succeed", "fail"} {
		proxy.LoseNextCommitReply()
		env.Release(release)
		env.WaitFor("the reply to be lost", func() bool { return proxy.LostReplies() == i+2 })
	}

	waitUntilSettled(env)
	assert.NotContains(t, worker.Stop().Stderr, "result dropped")
	assert.Equal(t, ranOnce, env.Events(member))
	assert.Equal(t, 1, env.Int("SELECT pending_jobs FROM wp_queuety_batches"))
	assert.Equal(t, []string{"started", "failed", "retried", "started", "buried"}, env.Events(failing))
	assert.ElementsMatch(t, []string{"claimed", "member", "failing", "failing"}, env.Tags())
}

func TestConnectionsDroppedUnderLoad(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	const jobs = 1500
	env := goOnly(t)
	proxy := startProxy(t, env.DB)
	workers := []*harness.Process{through(env, proxy, nil).Work(), through(env, proxy, nil).Work()}
	env.WaitFor("both to report", func() bool { return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_workers") == 2 })

	for range 15 {
		lost := proxy.LostReplies()
		env.AddMany(jobs/15, "go", `{"sleep_ms":2}`)
		proxy.LoseNextCommitReply()
		env.WaitFor("a commit", func() bool { return proxy.LostReplies() > lost || env.Count("pending")+env.Count("processing") == 0 })
		time.Sleep(50 * time.Millisecond)
		proxy.Cut()
	}

	assertAllRanOnce(env)
	assert.Len(t, env.Trace(), jobs)
	for _, worker := range workers {
		worker.Stop()
	}
}

func TestBothOfPHPsConnectionsHeal(t *testing.T) {
	t.Parallel()
	db := rigtest.Database(t)
	proxy := startProxy(t, db)
	env := siteOn(t, db, rig.SiteOptions{Plugin: rig.PluginActive, DBHost: addressOf(proxy)})
	env.Work("--workers=1")
	run := func() {
		env.AddMany(3, `Faults\BothConnections`, `{}`, lastAttempt)
		assertAllRanOnce(env)
	}

	run()
	proxy.Cut() // as the server does to connections that have been idle for its wait_timeout
	time.Sleep(manyPolls)
	run()
}

func beginLocking(env *harness.Env, query string) *sqlx.Tx {
	env.T.Helper()
	tx, err := env.DB.SQL.BeginTxx(env.T.Context(), nil)
	require.NoError(env.T, err)
	require.NoError(env.T, tx.GetContext(env.T.Context(), new(int), query+" FOR UPDATE"))
	return tx
}

func TestResultSurvivesLockTimeouts(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	id := env.Add("go", `{"until":"end"}`)
	worker := with(env, "QUEUETY_WORKER_DSN="+env.DB.DSN+"?innodb_lock_wait_timeout=1").Work()
	waitForStarts(env, id)
	tx := beginLocking(env, "SELECT id FROM wp_queuety_jobs WHERE id = 1")

	env.Release("end")
	waitForLog(env, worker, "Lock wait timeout")
	require.NoError(t, tx.Rollback())

	assertAllRanOnce(env)
}

func TestResultSurvivesADeadlock(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	env.Exec("CREATE TABLE ballast (n int)")
	id := env.Add("go", `{"until":"end"}`)
	with(env, "QUEUETY_WORKER_DSN="+env.DB.DSN+"?innodb_lock_wait_timeout=60").Work()
	waitForStarts(env, id)
	tx := beginLocking(env, "SELECT job_id FROM wp_queuety_worker_claims WHERE job_id = 1")
	for range 100 {
		tx.MustExecContext(t.Context(), "INSERT INTO ballast VALUES (1)") // the server undoes the transaction that has done less
	}

	env.Release("end")
	waitForStatement(env, "%queuety_worker_claims%")
	jobIsFree := func() bool {
		var free []int
		require.NoError(t, tx.SelectContext(t.Context(), &free, "SELECT id FROM wp_queuety_jobs WHERE id = 1 FOR UPDATE SKIP LOCKED"))
		return len(free) > 0
	}
	require.False(t, jobIsFree(), "the worker holds the job's row as it waits for its claim's")
	require.NoError(t, tx.GetContext(t.Context(), new(int), "SELECT id FROM wp_queuety_jobs WHERE id = 1 FOR UPDATE"))
	require.NoError(t, tx.Rollback())

	assertAllRanOnce(env)
}
