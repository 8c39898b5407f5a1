package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const (
	// guarded takes locksPerJob locks, through both middleware and a subclass of each, unless its payload says "with" which.
	guarded     = `Locks\Guarded`
	locksPerJob = 4
	sharedCache = "LOCKS_SHARED_CACHE=1"
)

func lockSite(t *testing.T, db *rig.Database, config string) *harness.Env {
	t.Helper()
	return harness.On(t, db, rigtest.Site(t, db, rig.SiteOptions{
		Plugin: rig.PluginActive, Config: config, MustUse: []string{rigtest.Fixture("php/plain.php"), rigtest.Fixture("php/locks.php")},
	}))
}

func withAPCu(env *harness.Env) *harness.Env {
	env.T.Helper()
	if env.Eval(`echo (int) extension_loaded('apcu');`) != "1" {
		fmt.Fprintf(os.Stderr, "NOTICE: skipping %s: PHP lacks APCu\n", env.T.Name())
		env.T.SkipNow()
	}
	dir := env.T.TempDir()
	require.NoError(env.T, os.WriteFile(filepath.Join(dir, "apcu.ini"), []byte("apc.enable_cli=1\n"), 0o600))
	return with(env, "PHP_INI_SCAN_DIR="+os.Getenv("PHP_INI_SCAN_DIR")+":"+dir)
}

func countLocks(env *harness.Env) int {
	env.T.Helper()
	return env.Int("SELECT COUNT(*) FROM wp_queuety_locks")
}

// runsWith has a job with that payload worked by a running worker, and reports whether it got past its middleware.
func runsWith(env *harness.Env, payload string) bool {
	env.T.Helper()
	before := len(env.Trace())
	env.WaitForStatus(env.Add(guarded, payload), "completed")
	return len(env.Trace()) > before
}

func TestLocksEndWithTheirProcess(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*testing.T) *harness.Env{
		"memory": func(t *testing.T) *harness.Env { return lockSite(t, rigtest.Database(t), "") },
		"APCu":   func(t *testing.T) *harness.Env { return withAPCu(lockSite(t, rigtest.Database(t), "")) },
		"a shared cache, and PDO": func(t *testing.T) *harness.Env {
			return with(lockSite(t, rigtest.Database(t), `define('QUEUETY_DB_DRIVER', 'pdo');`), sharedCache)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := prepare(t)
			const hangs = `"until":"never","__queuety_runtime":{"timeout_seconds":1}`
			endings := []string{hangs, hangs + `,"end":"deaf"`, `"end":"exit"`, `"end":"fatal"`, `"end":"segfault"`, `"end":"throw"`, `"end":"transaction"`}
			for i, ending := range endings {
				env.Add(guarded, fmt.Sprintf(`{"key":"%d",%s}`, i, ending), lastAttempt)
			}
			env.Work("--workers=3")
			waitUntilSettled(env)

			require.Len(t, env.Trace(), len(endings))
			assert.Equal(t, len(endings), env.Count("buried"))
			assert.Zero(t, countLocks(env))
			for i, ending := range endings {
				assert.True(t, runsWith(env, fmt.Sprintf(`{"key":"%d"}`, i)), ending)
			}
			assert.Zero(t, countLocks(env))
		})
	}
}

func TestLocksOfAStepEndWithItsProcess(t *testing.T) {
	t.Parallel()
	env := lockSite(t, rigtest.Database(t), "")
	env.Eval(`Queuety\Queuety::workflow('w')->then(Locks\Guarded::class)->dispatch();`)
	env.Exec(`UPDATE wp_queuety_jobs SET payload = '{"end":"exit"}', max_attempts = 1`)

	env.MustRun("flush")

	assert.Equal(t, []string{"k"}, env.Tags())
	assert.Equal(t, 1, env.Count("buried"))
	assert.Zero(t, countLocks(env))
}

func TestLocksEndWithTheirClaim(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		slow bool
		end  func(*harness.Env, *harness.Process)
	}{
		"a stop": {end: func(_ *harness.Env, worker *harness.Process) { worker.Stop() }},
		"a truncation": {end: func(env *harness.Env, worker *harness.Process) {
			env.Exec("TRUNCATE wp_queuety_jobs")
			waitForLog(env, worker, "result dropped")
			worker.Stop()
		}},
		"recovery without PHP": {slow: true, end: func(env *harness.Env, worker *harness.Process) {
			kill(worker)
			env.Exec("UPDATE wp_queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 MINUTE")
			env.WithoutPHP().MustRun("recover")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.slow {
				rigtest.Slow(t)
			}
			t.Parallel()
			env := with(lockSite(t, rigtest.Database(t), ""), sharedCache)
			env.Add(guarded, `{"until":"end"}`)
			worker := env.Work("--shutdown-timeout=100ms")
			env.WaitForMarks(1)
			require.Equal(t, locksPerJob, countLocks(env))

			c.end(env, worker)

			assert.Zero(t, countLocks(env))
			env.Exec("DELETE FROM wp_queuety_jobs")
			env.Work()
			assert.True(t, runsWith(env, `{}`))
		})
	}
}

func TestJobFreesALockThatOthersLeftAtRecovery(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		status  string
		retried bool
	}{"for its retry": {"pending", true}, "for another job": {"buried", false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := lockSite(t, rigtest.Database(t), "")
			env.Add(guarded, `{"until":"end"}`)
			worker := env.Work()
			env.WaitForMarks(1)
			kill(worker)
			// This is all that a worker does that knows nothing of locks.
			env.Exec("UPDATE wp_queuety_jobs SET status = ?, payload = '{}'", c.status)
			env.Exec("UPDATE wp_queuety_worker_claims SET worker_id = 0, token = 0")
			if !c.retried {
				env.Add(guarded, `{}`)
			}

			env.MustRun("flush")

			assert.Len(t, env.Trace(), 2)
			assert.Zero(t, countLocks(env))
		})
	}
}

func TestHeldLockKeepsOthersOutInAnyZone(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"+09:00", "-08:00"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			env := lockSite(t, ownDatabase(t, rig.ServerOptions{Args: []string{"--default-time-zone=" + zone}}), "")
			env.Exec(`INSERT INTO wp_queuety_locks (lock_key, owner, expires_at) VALUES
				('live-overlap', 'plugin', UTC_TIMESTAMP() + INTERVAL 5 MINUTE), ('old-overlap', 'plugin', UTC_TIMESTAMP() - INTERVAL 1 SECOND)`)
			holder := env.Add(guarded, `{"until":"end"}`)
			env.Work("--workers=2")
			env.WaitForMarks(1)

			for _, kind := range []string{"unique", "overlap", "overriding", "inheriting"} {
				assert.False(t, runsWith(env, `{"with":"`+kind+`"}`), kind)
			}
			assert.False(t, runsWith(env, `{"key":"live"}`))
			assert.True(t, runsWith(env, `{"key":"old"}`))
			assert.Equal(t, locksPerJob+1, countLocks(env))
			env.Release("end")
			env.WaitForStatus(holder, "completed")
			assert.True(t, runsWith(env, `{}`))

			env.WaitForStatus(env.Add(guarded, `{"with":"throttle","end":"throw"}`, lastAttempt), "buried")
			throttled := env.WaitForStatus(env.Add(guarded, `{"with":"throttle"}`, lastAttempt), "buried")
			assert.Contains(t, *throttled.ErrorMessage, "Throttled")
		})
	}
}

func TestSitesOwnCodeMeetsNoStandIn(t *testing.T) {
	t.Parallel()
	env := with(lockSite(t, rigtest.Database(t), ""), sharedCache)
	env.Add(guarded, `{"with":"unique lookalike"}`)

	env.MustRun("flush")

	assert.JSONEq(t, `["me", true, false]`, string(waitForTag(env, "own").Data))
	assert.JSONEq(t, `["Queuety\\Connection", "Locks\\SharedCache"]`, string(waitForTag(env, "k").Data))
}

func TestAPCuIsKeptYetWorkflowsAndPausesAreFresh(t *testing.T) {
	t.Parallel()
	env := withAPCu(lockSite(t, rigtest.Database(t), ""))
	env.Eval(`Queuety\Queuety::workflow('w')->then(Locks\Step::class)->then(Locks\Step::class)->dispatch(['n' => 0]);`)
	env.Work("--workers=1")
	env.WaitFor("the workflow", func() bool {
		return env.Int("SELECT COUNT(*) FROM wp_queuety_workflows WHERE status = 'completed'") == 1
	})

	env.WaitForStatus(env.Add(`Locks\Reader`, `{}`), "completed")
	env.Exec(`UPDATE wp_queuety_workflows SET state = '{"n":5}'`)
	env.WithoutPHP().MustRun("pause", "other")
	env.WaitForStatus(env.Add(`Locks\Reader`, `{}`), "completed")

	read := marks(env, "read")
	assert.JSONEq(t, `{"site":false, "plugin":false, "state":2, "paused":false}`, string(read[0].Data))
	assert.JSONEq(t, `{"site":true, "plugin":true, "state":5, "paused":true}`, string(read[1].Data))
}

func TestFailedStepEndsItsProcess(t *testing.T) {
	t.Parallel()
	env := lockSite(t, rigtest.Database(t), "")
	env.Eval(`Queuety\Queuety::workflow('w')->then(Locks\FailingOnce::class)->dispatch();`)
	env.Exec(`UPDATE wp_queuety_jobs SET payload = '{"__queuety_runtime":{"backoff":[0]}}'`)
	env.Work("--workers=1")

	runs := env.WaitForMarks(2)

	assert.NotEqual(t, runs[0].Pid, runs[1].Pid)
}
