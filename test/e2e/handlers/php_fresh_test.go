package handlers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

// slowBoot, in a site's Config, gives each process a life of seconds, so that a backlog is sure to share one.
const slowBoot = `usleep(250000);`

// forEachLaunch runs a test with the flag for each way of making processes.
func forEachLaunch(t *testing.T, test func(t *testing.T, flag string)) {
	t.Helper()
	for name, flag := range map[string]string{
		"forked": "--php=php", "not forked": "--no-fork",
		"without pcntl": harness.PHPFlag(t, "-d disable_functions=pcntl_fork,pcntl_waitpid,pcntl_signal,pcntl_async_signals,pcntl_alarm"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, flag)
		})
	}
}

func setOption(env *harness.Env, name, value string) {
	env.T.Helper()
	env.Exec("REPLACE INTO wp_options (option_name, option_value) VALUES (?, ?)", name, value)
}

func awaitTag(env *harness.Env, tag string) harness.Mark {
	env.T.Helper()
	env.WaitFor("the mark "+tag, func() bool { return countTag(env, tag) > 0 })
	return markOf(env.T, env, tag)
}

func countTag(env *harness.Env, tag string) (n int) {
	for _, mark := range env.Trace() {
		if mark.Tag == tag {
			n++
		}
	}
	return n
}

// holdProcess keeps a process of Handlers\Run at work, so that it could take the next job if that were allowed.
func holdProcess(env *harness.Env, name string) (release func()) {
	env.T.Helper()
	addPHP(env, "held", fmt.Sprintf(`Plain\act(['tag' => '%s', 'until' => '%[1]s']);`, name))
	awaitTag(env, name)
	return func() { env.Release(name) }
}

func TestJobSeesWhatChangedBeforeItsDispatch(t *testing.T) {
	t.Parallel()
	forEachLaunch(t, func(t *testing.T, flag string) {
		env := withSite(t, rig.SiteOptions{Config: slowBoot})
		plugin := harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content/plugins/new.php"), `<?php $GLOBALS['seen'] = 'plugin';`)
		env.AddMustUse(`$GLOBALS['seen'] = get_option('seen');`)
		worker := env.Work(flag, "--workers=1")
		for _, change := range []struct {
			name string
			make func()
		}{
			{"option", func() { setOption(env, "seen", "option") }},
			{"plugin", func() { setOption(env, "active_plugins", `a:1:{i:0;s:7:"new.php";}`) }},
			{"file", func() { harness.WriteFile(t, plugin, `<?php $GLOBALS['seen'] = 'file';`) }},
		} {
			release := holdProcess(env, "before "+change.name)
			change.make()
			addPHP(env, change.name, `return $GLOBALS['seen'];`)
			release()
			assert.JSONEq(t, `"`+change.name+`"`, string(awaitTag(env, change.name).Data))
		}
		worker.Stop()
	})
}

func TestRetriedJobSeesWhatChangedBeforeItsRetry(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		maxAttempts int
		retry       func(env *harness.Env, id int64)
	}{
		"after its backoff": {2, func(env *harness.Env, id int64) {
			env.Exec("UPDATE wp_queuety_jobs SET available_at = UTC_TIMESTAMP() WHERE id = ?", id)
		}},
		"by an operator": {1, func(env *harness.Env, id int64) { env.WithoutPHP().MustRun("retry", fmt.Sprint(id)) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{Config: slowBoot})
			env.AddMustUse(`define('API_KEY', get_option('api_key'));`)
			payload := strings.TrimSuffix(snippet("mended", `API_KEY or throw new Exception('no key');`), "}") + `,"__queuety_runtime":{"backoff":[900]}}`
			id := env.Add(`Handlers\Run`, payload, columns{"max_attempts": c.maxAttempts})
			env.Add(`Handlers\Run`, tagged("keeps newer ids in sight"), dueIn(time.Hour))
			worker := env.Work("--workers=1")
			env.WaitFor("the failure", func() bool { return len(env.Events(id)) > 1 })

			release := holdProcess(env, "old")
			setOption(env, "api_key", "right")
			c.retry(env, id)
			addPHP(env, "next", "")
			release()

			finish(t, env, id)
			worker.Stop()
		})
	}
}

func TestJobRunsUnderTheConfigOfItsOwnBoot(t *testing.T) {
	t.Parallel()
	forEachLaunch(t, func(t *testing.T, flag string) {
		env := withSite(t, rig.SiteOptions{})
		env.AddMustUse(`require_once __DIR__ . '/plain.php'; define('BACKOFF', (int) get_option('backoff'));
			class Tuned extends Plain\Act { public function config(): array { return ['backoff' => [BACKOFF]]; } }`)
		worker := env.Work(flag, "--workers=1")
		for _, seconds := range []int{700, 1100} {
			setOption(env, "backoff", fmt.Sprint(seconds))
			id := env.Add("Tuned", `{"fail":"no"}`)
			env.WaitFor("the failure", func() bool { return len(env.Events(id)) > 1 })
			assertPutOff(t, env, id, seconds)
			assert.Equal(t, []string{"started", "failed", "retried"}, env.Events(id))
			assert.Equal(t, 1, env.Job(id).Attempts)
		}
		worker.Stop()
	})
}

func TestLimitThatALaterBootRegistersBindsTheNextJob(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
	env.AddMustUse(`add_action('init', fn () => get_option('limited') && Queuety\Queuety::rate_limiter()->register('Handlers\PluginRun', 2, 3600));`)
	worker := env.Work("--workers=2")
	finish(t, env, env.Add(`Handlers\PluginRun`, snippet("job", "")))

	setOption(env, "limited", "1")
	env.AddMany(5, `Handlers\PluginRun`, snippet("job", ""))
	env.WaitFor("the limit to fill", func() bool { return env.Count("completed") >= 2 && env.Count("processing") == 0 })
	finish(t, env, env.Add(goKind.act, tagged("later")))
	worker.Stop()

	assert.Equal(t, 2, countTag(env, "job"))
	assert.Equal(t, 4, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'pending' AND attempts = 0"))
}

func TestPluginThatArrivesLaterRunsItsWorkflows(t *testing.T) {
	t.Parallel()
	for name, state := range map[string]rig.PluginState{"activated": rig.PluginInactive, "installed": rig.PluginAbsent} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{Plugin: rig.PluginInactive})
			env.AddMustUse(`add_action('plugins_loaded', function () {
				if (interface_exists(Queuety\Step::class)) {
					class Step implements Queuety\Step {
						public function config(): array { return []; }
						public function handle(array $state): array { Handlers\defer(uniqid()); Plain\mark('step'); return []; }
					}
				}
			});`)
			plugin, aside := filepath.Join(env.Site.Dir, "wp-content/plugins/queuety"), filepath.Join(env.Dir, "queuety")
			if state == rig.PluginAbsent {
				require.NoError(t, os.Rename(plugin, aside))
			}
			worker := env.Work("--workers=2")

			if state == rig.PluginAbsent {
				require.NoError(t, os.Rename(aside, plugin))
			}
			setOption(env, "active_plugins", `a:1:{i:0;s:19:"queuety/queuety.php";}`)
			env.Eval(`Queuety\Queuety::workflow('late')->then(Step::class)->then(Step::class)->dispatch();`)

			env.WaitFor("the workflow to end", func() bool { return env.Int("SELECT COUNT(*) FROM wp_queuety_workflows WHERE status = 'running'") == 0 })
			worker.Stop()
			require.Equal(t, []string{"completed"}, env.Column("SELECT status FROM wp_queuety_workflows"))
			assert.Equal(t, 2, env.Int("SELECT SUM(attempts) FROM wp_queuety_jobs"))
			assert.Regexp(t, `^(step,\w+ hook,\w+ function,\w+ destructor,?){2}$`, strings.Join(env.Tags(), ","), "a step follows the deferred work of the last")
		})
	}
}

func TestKeptProcessEndsWhenTheSitesBasisChanges(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: keptProcess})
	worker := env.Work("--workers=1")
	last := ask(t, env, "").Pid
	require.Equal(t, last, ask(t, env, "").Pid)

	for _, change := range []string{
		`update_option('active_plugins', ['a/a.php']);`, `update_option('stylesheet', 'other');`, `add_role('sailor', 'Sailor');`,
	} {
		env.Eval(change)
		next := ask(t, env, "").Pid
		assert.NotEqual(t, last, next, change)
		last = next
	}
	worker.Stop()
}

func TestQuickJobIsCompletedBesideALongOneThatCameWithIt(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: `touch(getenv('TEST_DIR') . '/boot.' . getmypid());` + slowBoot})
	// It lasts until another process has begun to boot. A long job that asked for one only after its end would rightly get its process.
	quick := addPHP(env, "quick", `$isOther = fn ($pid) => $pid !== getmypid() && posix_kill($pid, 0);
		while (!array_filter(glob(getenv('TEST_DIR') . '/boot.*'), fn ($file) => $isOther((int) pathinfo($file, PATHINFO_EXTENSION)))) {
			usleep(10000);
		}`)
	addPHP(env, "held", `Plain\act(['tag' => 'long', 'until' => 'end']);`)
	worker := env.Work("--workers=2")

	env.WaitForStatus(quick, "completed")

	env.Release("end")
	worker.Stop()
}

func TestBacklogSharesItsProcessesInSeveralSlots(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: slowBoot})
	env.AddMany(40, `Handlers\Run`, snippet("job", "usleep(10000);"))

	env.MustRun("flush", "--workers=4")

	pids := map[int]bool{}
	for _, mark := range env.Trace() {
		pids[mark.Pid] = true
	}
	assert.LessOrEqual(t, len(pids), 12)
}
