package limits

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// expireCarriedLimits stands for a window, and its margin, in which no job brought its limit.
func expireCarriedLimits(env *harness.Env) {
	env.T.Helper()
	env.Exec("UPDATE wp_queuety_worker_limits SET expires_at = UTC_TIMESTAMP() - INTERVAL 1 SECOND WHERE expires_at IS NOT NULL")
}

func TestSourcesOfThePlugin(t *testing.T) {
	t.Parallel()
	site := withPlugin(t)

	// Each source is looser than the one that it beats, so that obeying the tightest would not pass.
	t.Run("precedence", func(t *testing.T) {
		env := with(afresh(t, site), "MIDDLEWARE_LIMIT=[2,3600]")
		env.AddMany(2, throttled, carrying("[4,3600]"))
		env.AddMany(20, throttled, "{}")
		assert.Equal(t, 4, flushed(env, throttled), "payload beats middleware")

		env = with(env, `BOOT_LIMITS={"Limits\\Throttled":[6,3600]}`)
		assert.Equal(t, 6, flushed(env, throttled), "boot beats payload")

		env.Add("php_ask", `{"about":"Limits\\Throttled","register":[8,3600]}`, harness.Columns{"queue": "asks"})
		env.MustRun("flush", "--queue=asks")
		assert.Equal(t, 8, flushed(env, throttled), "dispatch beats boot")

		env.MustRun("limit", "set", throttled, "10", "1h")
		assert.Equal(t, 10, flushed(env, throttled), "operator beats dispatch")
	})

	t.Run("boot limit across deploys", func(t *testing.T) {
		env := afresh(t, site)
		env.AddMany(9, "mail", "{}")
		assert.Equal(t, 2, flushed(with(env, `BOOT_LIMITS={"mail":[2,3600]}`, "CONFIG_LIMIT=[1,3600]"), "mail"))
		assert.Equal(t, 4, flushed(with(env, `BOOT_LIMITS={"mail":[4,3600]}`), "mail"))
		assert.Equal(t, 9, flushed(env, "mail"))
		assert.Empty(t, rules(env.WithoutPHP()))
	})

	t.Run("boot limit binds a Go-only worker", func(t *testing.T) {
		env := afresh(t, site)
		with(env, `BOOT_LIMITS={"free":[2,3600]}`).MustRun("flush")
		env.AddMany(5, "free", "{}")
		assert.Equal(t, 2, flushed(env.WithoutPHP(), "free"))
	})

	t.Run("middleware limit across deploys", func(t *testing.T) {
		env := afresh(t, site)
		env.AddMany(12, throttled, "{}")
		assert.Equal(t, 3, flushed(with(env, "MIDDLEWARE_LIMIT=[3,3600]"), throttled))
		assert.Equal(t, 3, env.Int("SELECT SUM(attempts) FROM wp_queuety_jobs"), "waiting spends no attempt")
		assert.Equal(t, 6, env.Int("SELECT COUNT(*) FROM wp_queuety_logs"), "and writes no log row")

		env.Exec("UPDATE wp_queuety_logs SET created_at = created_at - INTERVAL 2 HOUR")
		assert.Equal(t, 3+5, flushed(with(env, "MIDDLEWARE_LIMIT=[5,3600]"), throttled), "the first job to get a place brings the new limit")
		expireCarriedLimits(env)
		assert.Equal(t, 12, flushed(env, throttled))
	})

	for i, pairs := range []string{"[3,1,7,3600]", "[7,3600,3,1]"} {
		t.Run("two middleware limits "+pairs, func(t *testing.T) {
			if i > 0 {
				rigtest.Slow(t)
			}
			env := with(afresh(t, site), "MIDDLEWARE_LIMIT="+pairs)
			fleet := []*harness.Process{env.Work(), env.Work()}
			env.AddMany(20, throttled, "{}")
			waitForCompleted(env, throttled, 7)
			for _, worker := range fleet {
				worker.Stop()
			}
			assert.Equal(t, 3, worstWindow(env, "throttled", 1))

			env.Exec("UPDATE wp_queuety_logs SET created_at = created_at - INTERVAL 1 MINUTE")
			assert.Equal(t, 7, flushed(env, throttled))
			assert.Equal(t, 7, env.Int("SELECT SUM(attempts) FROM wp_queuety_jobs"))
		})
	}

	t.Run("workflow steps, whose rows the plugin writes", func(t *testing.T) {
		env := afresh(t, site)
		fleet := []*harness.Process{env.Work("--workers=2"), env.Work("--workers=2")}
		env.Eval(`foreach (range(1, 12) as $i) { Queuety\Queuety::workflow('w')->then(Limits\LimitedStep::class)->dispatch(); }`)
		waitForCompleted(env, `Limits\LimitedStep`, 5)
		letWorkersLook(env)
		for _, worker := range fleet {
			worker.Stop()
		}
		assert.Equal(t, 5, worstWindow(env, "step", 3600))
		assert.Equal(t, []string{`Limits\LimitedStep: 5 in 3600s from payload`}, rules(env))
	})

	t.Run("malformed boot limit", func(t *testing.T) {
		env := afresh(t, site)
		id := env.Add("mail", "{}")
		assertWaitsForMending(with(env, `BOOT_LIMITS={"mail":[0,60]}`), "mail", id)
	})

	t.Run("malformed middleware limit", func(t *testing.T) {
		env := afresh(t, site)
		id := env.Add(throttled, "{}")
		with(env, "MIDDLEWARE_LIMIT=[5,-1]").MustRun("flush")
		assertBuriedUnrun(env, throttled, id)
	})
}

func assertWaitsForMending(env *harness.Env, handler string, id int64) {
	env.T.Helper()
	before := env.Job(id)
	result := env.Run("flush")
	assert.Zero(env.T, result.Code, env.Vars)
	assert.Regexp(env.T, "of handler .* is malformed", result.Stderr, env.Vars)
	assert.Contains(env.T, result.Stdout, "1 job of "+handler+" waits for the malformed rate limit", env.Vars)
	assert.Equal(env.T, before, env.Job(id), env.Vars)
}

func assertBuriedUnrun(env *harness.Env, handler string, id int64) {
	env.T.Helper()
	job := env.Job(id)
	require.Equal(env.T, "buried", job.Status, job.Payload)
	assert.Contains(env.T, *job.ErrorMessage, "of handler "+handler+" is malformed")
	assert.Empty(env.T, env.Trace())
}

func TestConfigLimits(t *testing.T) {
	t.Parallel()
	site := onSite(t, rigtest.Database(t), rig.SiteOptions{})

	t.Run("across deploys", func(t *testing.T) {
		env := afresh(t, site)
		env.AddMany(9, configured, "{}")
		assert.Equal(t, 2, flushed(with(env, "CONFIG_LIMIT=[2,3600]"), configured))
		assert.Equal(t, 4, flushed(with(env, `CONFIG_LIMIT=["4","3600"]`), configured))
		assert.Equal(t, 9, flushed(env, configured))
		assert.Empty(t, rules(env.WithoutPHP()))
	})

	t.Run("names that differ in case share one limit", func(t *testing.T) {
		env := with(afresh(t, site), "CONFIG_LIMIT=[3,3600]")
		for range 3 {
			env.Add(configured, "{}")
			env.Add(`limits\CONFIGURED`, "{}")
		}
		assert.Equal(t, 3, flushed(env, configured))

		env.MustRun("limit", "set", `LIMITS\configured`, "1", "1h")
		env.MustRun("limit", "set", `limits\configured`, "5", "1h")
		assert.Equal(t, 5, flushed(env, configured), "the second replaces the first")
		env.MustRun("limit", "unset", configured)
		limits := list(env)
		require.Len(t, limits, 1)
		assert.Equal(t, "config", limits[0].Source)
	})

	t.Run("malformed", func(t *testing.T) {
		env := afresh(t, site)
		id := env.Add(configured, "{}")
		for _, limit := range []string{"[0,60]", `"5/minute"`} {
			assertWaitsForMending(with(env, "CONFIG_LIMIT="+limit), configured, id)
		}
		env.MustRun("limit", "set", configured, "5", "60")
		assert.Equal(t, 1, flushed(with(env, "CONFIG_LIMIT=[0,60]"), configured), "an operator can overrule it")
	})
}

func TestMalformedGoLimitStopsTheProgram(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=0 1m")
	id := env.Add("limited", "{}")
	result := env.Run("flush")
	assert.NotZero(t, result.Code)
	assert.Contains(t, result.Stderr, "of handler limited is malformed")
	assert.Zero(t, env.Job(id).Attempts)
}

func TestMalformedMiddlewareLimitCostsNoProcess(t *testing.T) {
	t.Parallel()
	const handler, jobs = `Limits\ThrottledWithHook`, 6 // more than the pool has processes
	env := with(withPlugin(t), "MIDDLEWARE_LIMIT=[0,60]")
	first := env.AddMany(jobs, handler, "{}", harness.Columns{"max_attempts": 1})
	env.MustRun("flush", "--workers=1")
	assertBuriedUnrun(env, handler, first)
	assert.Equal(t, jobs, env.Count("buried"))
}

func TestPayloadLimitAcrossDeploys(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=1 1h")
	env.AddMany(2, "limited", carrying("[3,3600]"))
	assert.Equal(t, 2, flushed(env, "limited"), "payload beats config")
	env.AddMany(2, "limited", carrying("[6,3600]"))
	env.AddMany(5, "limited", "{}")
	assert.Equal(t, 6, flushed(env, "limited"), "the newer limit holds, for jobs without one too")

	expireCarriedLimits(env)
	assert.Equal(t, []string{"limited: 1 in 3600s from config"}, rules(env))
}

func TestLaterPayloadDoesNotLiftTheLimitOfEarlierJobs(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	last := env.AddMany(3, "free", carrying("[1,3600]")) + 2
	env.Add("free", carrying("[100,1]"))
	env.MustRun("flush")
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE id <= ? AND status = 'completed'", last))
}

func TestMalformedPayloadLimitBuriesOnlyItsJob(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	var ids []int64
	for _, limit := range []string{"[0,60]", "[-5,60]", "[5,0]", "[5]", "5", `"fast"`} {
		ids = append(ids, env.Add("free", carrying(limit)))
	}
	env.MustRun("flush")
	for _, id := range ids {
		assertBuriedUnrun(env, "free", id)
	}
	env.Add("free", "{}")
	assert.Equal(t, 1, flushed(env, "free"))
}

func TestRollingDeployLeavesNoLimitBehind(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	old := with(env, "GO_LIMIT=1 1h").Work("--queue=old")
	env.Work()
	letWorkersLook(env)
	// A claim makes the old worker read the table, and the next gives it the chance to store its limit again.
	for range 2 {
		env.WaitForStatus(env.Add("free", "{}", harness.Columns{"queue": "old"}), "completed")
	}
	letWorkersLook(env)
	old.Stop()

	limits := newLimiter(env)
	addLogs(env, 1, "limited", "completed", 0, "+00:00")
	env.WaitFor("the old code's limit to go", func() bool {
		letWorkersLook(env)
		limited, err := limits.IsLimited(t.Context(), "limited")
		require.NoError(t, err)
		return !limited
	})
}
