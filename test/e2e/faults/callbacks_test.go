package faults_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// startHooked starts a job on its last attempt, which fails once "run" is released. Its failed() ends once "hook" is.
func startHooked(t *testing.T) (*harness.Env, *rig.Proxy, *harness.Process) {
	t.Helper()
	db := rigtest.Database(t)
	proxy := startProxy(t, db)
	env := siteOn(t, db, rig.SiteOptions{Plugin: rig.PluginActive, DBHost: addressOf(proxy)})
	id := env.Add(`Faults\Hooked`, `{}`, lastAttempt)
	worker := env.Work("--workers=2", "--shutdown-timeout=1s")
	waitForStarts(env, id)
	waitForTag(env, "run")
	return env, proxy, worker
}

func waitForCallbacks(env *harness.Env, tag string, n int) {
	env.T.Helper()
	env.WaitFor("the callbacks to have run", func() bool {
		return len(marks(env, tag)) >= n && env.Int("SELECT COUNT(*) FROM wp_queuety_worker_callbacks") == 0
	})
	assert.Len(env.T, marks(env, tag), n)
}

func addToOwnBatch(env *harness.Env) int64 {
	env.T.Helper()
	batch := env.Exec(`INSERT INTO wp_queuety_batches (total_jobs, pending_jobs, failed_job_ids, options) VALUES (1, 1, '[]', ?)`, `{"then":"Faults\\Then"}`)
	return env.Add("go", `{}`, harness.Columns{"batch_id": batch})
}

func TestFailedHookRunsOnceAfterItsConnectionIsLost(t *testing.T) {
	t.Parallel()
	env, proxy, _ := startHooked(t)

	proxy.Cut()
	env.Release("hook")
	env.Release("run")

	waitForCallbacks(env, "hooked", 1)
}

func TestFailedHookThatIsCutShortByAStopRunsAgain(t *testing.T) {
	t.Parallel()
	env, _, worker := startHooked(t)
	env.Release("run")
	waitForTag(env, "hook")

	worker.Stop()
	env.Release("hook")
	env.MustRun("flush")

	waitForCallbacks(env, "hooked", 1)
}

func TestJobHeldForItsHookDoesNotKeepAWorkerFromStoppingDuringAnOutage(t *testing.T) {
	t.Parallel()
	env, proxy, worker := startHooked(t)
	proxy.Refuse(true)
	proxy.Cut()
	env.Release("run")
	waitForLog(env, worker, "the database keeps failing")

	worker.Signal(syscall.SIGTERM)

	result := worker.Wait()
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "did not take the results of 1 jobs")
}

func TestCallbacksThatWaitForTheSiteKeepNoSlot(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
	worker := env.Work("--workers=2")
	broken := writeFile(t, env.Site.Dir, "wp-content/mu-plugins/broken.php", "<?php syntax error")
	worker.Signal(syscall.SIGHUP)
	waitForLog(env, worker, "syntax error")

	for range 4 {
		env.WaitForStatus(addToOwnBatch(env), "completed")
	}
	require.Empty(t, marks(env, "then"))

	require.NoError(t, os.Remove(broken))
	waitForCallbacks(env, "then", 4)
}

func TestLackOfConnectionsCostsNoStepItsAttemptAndLosesNoCallback(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
	env.Eval(`foreach (range(1, 5) as $_) Queuety\Queuety::workflow('w')->then(Faults\Step::class)->max_attempts(1)->dispatch([]);`)
	env.Exec("UPDATE wp_queuety_jobs SET available_at = '2037-01-01'")
	// The server counts only the connections that were opened under a limit.
	asRoot(env, "ALTER USER ?@'%' WITH MAX_USER_CONNECTIONS 100", env.DB.User)
	env.Work("--workers=1")
	env.WaitForStatus(env.Add(`Faults\PluginAct`, `{}`), "completed")

	asRoot(env, "ALTER USER ?@'%' WITH MAX_USER_CONNECTIONS 1", env.DB.User)
	env.Exec("UPDATE wp_queuety_jobs SET available_at = '2020-01-01' WHERE status = 'pending'")
	addToOwnBatch(env)
	time.Sleep(manyPolls)
	asRoot(env, "ALTER USER ?@'%' WITH MAX_USER_CONNECTIONS 0", env.DB.User)

	waitUntilSettled(env)
	assert.Zero(t, env.Count("buried"))
	waitForCallbacks(env, "then", 1)
}
