package handlers

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// lingers defers work that marks "ending", and lasts until the test releases "end".
const lingers = `add_action('shutdown', fn () => Plain\act(['tag' => 'ending', 'until' => 'end']) ?? Plain\mark('ended'));`

var ranOnce = []string{"started", "completed"}

func TestProcessEndsAfterAJobThatFailedOrSwitched(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Multisite: true, Config: slowBoot + `define('WP_LANG_DIR', __DIR__ . '/wp-content/themes');`})
	// WordPress switches only to a locale that has a file.
	require.NoError(t, os.WriteFile(filepath.Join(env.Site.Dir, "wp-content/themes/de_DE.mo"), nil, 0o600))
	const identity, atBoot = `[get_current_user_id(), get_current_blog_id(), get_locale()]`, `[0,1,"en_US"]`
	cases := []struct {
		name, php, atShutdown string
		ends                  bool
	}{
		{"switched back", `switch_to_blog(2); restore_current_blog();`, "", false},
		{"failure", `throw new Exception();`, atBoot, true},
		{"user", `wp_set_current_user(1);`, `[1,1,"en_US"]`, true},
		{"site", `switch_to_blog(2);`, `[0,2,"en_US"]`, true},
		{"locale", `switch_to_locale('de_DE');`, `[0,1,"de_DE"]`, true},
	}
	for _, c := range cases {
		addPHP(env, c.name, `add_action('shutdown', fn () => Plain\mark('end of `+c.name+`', `+identity+`));`+c.php)
		addPHP(env, "after "+c.name, `return `+identity+`;`)
	}

	env.MustRun("flush", "--workers=1")

	assert.Equal(t, 1, env.Count("buried"))
	for _, c := range cases {
		end, next := markOf(t, env, "end of "+c.name), markOf(t, env, "after "+c.name)
		assert.JSONEq(t, atBoot, string(next.Data), c.name)
		if assert.Equal(t, c.ends, end.Pid != next.Pid, c.name) && c.ends {
			assert.JSONEq(t, c.atShutdown, string(end.Data), c.name)
		}
	}
}

// A process that waited out its life instead would have let the other handler's backlog run dry, or nearly.
func TestProcessEndsWhenNothingThatItMayTakeWaits(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handler string
		jobs    int
	}{"with no job left": {phpKind.act, 2}, "under a full rate limit": {`Plain\Limited`, 5}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{Config: slowBoot + slowBoot})
			env.AddMany(c.jobs, c.handler, tagged("job"))
			// Each job of the backlog takes 50 ms, until the two have their results.
			const backlog = 100
			env.AddMany(backlog, `Handlers\Run`, snippet("backlog", `
				$waits = $wpdb->get_var("SELECT COUNT(*) < 2 FROM wp_queuety_jobs WHERE id <= 2 AND status = 'completed'");
				usleep($waits * 50000);
				return (bool) $waits;`))

			env.MustRun("flush", "--workers=1")

			marks := env.Trace()
			require.Len(t, marks, 2+backlog)
			assert.Equal(t, marks[0].Pid, marks[1].Pid)
			assert.Equal(t, "false", string(marks[len(marks)-1].Data), "whether the last of the backlog found the two still without a result")
		})
	}
}

func TestProcessEndsWithItsLifeAndFailsNoJobOfTheBacklog(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	env.AddMany(4, `Handlers\Run`, snippet("job", "usleep(400000);"), oneAttempt)
	env.MustRun("flush", "--workers=1", "--max-process-age=1s")
	assert.Equal(t, 4, env.Count("completed"))
	assert.Greater(t, len(pidsByTag(env)["job"]), 1)
}

func TestResultAndDependentsWaitForDeferredWork(t *testing.T) {
	t.Parallel()
	forEachLaunch(t, func(t *testing.T, flag string) {
		env := withSite(t, rig.SiteOptions{Config: slowBoot})
		parent := addPHP(env, "parent", lingers)
		dependent := env.Add(`Handlers\Run`, snippet("dependent", ""), columns{"depends_on": parent})
		worker := env.Work(flag, "--workers=2")
		awaitTag(env, "ending")

		finish(t, env, addPHP(env, "unrelated", ""))
		assert.Equal(t, "processing", env.Job(parent).Status)
		assertUntouched(t, env, dependent)
		env.Release("end")

		finish(t, env, dependent)
		assert.Equal(t, []string{"parent", "ending", "unrelated", "ended", "dependent"}, env.Tags())
		assert.Equal(t, ranOnce, env.Events(parent))
		worker.Stop()
	})
}

func TestProcessEndsAfterAJobThatOthersWaitFor(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: slowBoot})
	addPHP(env, "before", "")
	parent := addPHP(env, "parent", "")
	addPHP(env, "after", "")
	env.Add(goKind.act, tagged("dependent"), columns{"depends_on": parent})

	env.MustRun("flush", "--workers=1")

	assert.Equal(t, 4, env.Count("completed"))
	assert.Equal(t, markOf(t, env, "before").Pid, markOf(t, env, "parent").Pid)
	assert.NotEqual(t, markOf(t, env, "parent").Pid, markOf(t, env, "after").Pid)
}

func TestDeferredCallHoldsItsUnitsAndItsRefusalIsHeard(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "900")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	t.Cleanup(api.Close)
	env := withSite(t, rig.SiteOptions{})
	env.AddMustUse(`require_once __DIR__ . '/handlers.php';
		class Caller extends Handlers\Run { public function config(): array { return ['quota' => 'api 100/1h --concurrent=1']; } }`)
	first := env.Add("Caller", snippet("first", lingers+`add_action('shutdown', fn () => wp_remote_get('`+api.URL+`'));`))
	second := env.Add("Caller", snippet("second", ""))
	worker := env.Work("--workers=2")
	awaitTag(env, "ending")

	finish(t, env, env.Add(goKind.act, tagged("during the deferred work")))
	assertUntouched(t, env, second)
	env.Release("end")
	finish(t, env, first)
	finish(t, env, env.Add(goKind.act, tagged("after the refusal")))
	worker.Stop()

	assertUntouched(t, env, second)
	assert.Equal(t, 1, env.Int("SELECT COUNT(held_until) FROM wp_queuety_worker_quota_keys"))
}

// shutdownDeaths are the ways in which shutdown work is cut short.
var shutdownDeaths = []phpFailure{
	{"SIGKILL", `posix_kill(getmypid(), SIGKILL)`, failure{`QueuetyWorker\ProcessDied`, `signal: killed`, ""}},
	{"fatal error", `eval('function wp_die() {}')`, failure{`QueuetyWorker\FatalError`, `Cannot redeclare`, ""}},
	{"throw", `throw new Exception('too late')`, failure{`QueuetyWorker\FatalError`, `too late`, ""}},
	{"too slow", `sleep(900)`, failure{`QueuetyWorker\ProcessDied`, `took too long`, ""}},
}

func atShutdown(php string) string {
	return `add_action('shutdown', fn () => ` + php + `, 1);`
}

func TestDeathInShutdownWorkRepeatsEachJobAloneAndFailsTheCulprit(t *testing.T) {
	t.Parallel()
	for _, c := range append(shutdownDeaths, phpFailure{name: "exit", php: "exit"}) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			config := slowBoot
			if c.name == "too slow" {
				rigtest.Slow(t)
				config += `define('QUEUETY_MAX_EXECUTION_TIME', 10);`
			}
			env := withSite(t, rig.SiteOptions{Config: config})
			before, culprit, after := addDeferring(env, "before"), addPHP(env, "culprit", atShutdown(c.php)), addDeferring(env, "after")

			env.MustRun("flush", "--workers=1")

			marks := env.Trace()
			require.Equal(t, marks[0].Pid, marks[2].Pid, "the three share a process at first")
			pids := map[int]bool{}
			for tag, id := range map[string]int64{"before": before, "culprit": culprit, "after": after} {
				assert.Equal(t, 2, countTag(env, tag), tag)
				assert.Equal(t, 1, env.Job(id).Attempts, tag)
				maps.Copy(pids, pidsByTag(env)[tag])
			}
			assert.Len(t, pids, 4)
			for tag, id := range map[string]int64{"before": before, "after": after} {
				finish(t, env, id)
				markOf(t, env, tag+" hook")
			}
			if c.name == "exit" { // a request may end so, if it costs no other its work
				finish(t, env, culprit)
			} else {
				c.want.assertMatches(t, burialOf(t, env, culprit))
			}
		})
	}
}

func TestIsolatedJobIsNotCompletedIfItsShutdownWorkDies(t *testing.T) {
	t.Parallel()
	forEachLaunch(t, func(t *testing.T, flag string) {
		env := withSite(t, rig.SiteOptions{})
		killed := shutdownDeaths[0]
		always := addPHP(env, "always", atShutdown(killed.php))
		once := addPHP(env, "once", `add_option('tried', 1) && `+atShutdown(killed.php))

		env.MustRun("flush", "--workers=1", "--isolate", flag)

		killed.want.assertMatches(t, burialOf(t, env, always))
		finish(t, env, once)
		assert.Equal(t, 1, env.Job(once).Attempts)
		assert.ElementsMatch(t, []string{"always", "always", "once", "once"}, env.Tags())
	})
}

func TestShutdownWorkThatAlwaysFailsBlamesNoJob(t *testing.T) {
	t.Parallel()
	for _, php := range []string{`throw new Exception('broken')`, `exit`} {
		t.Run(php, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{Config: slowBoot})
			env.AddMustUse(atShutdown(php))
			first := env.AddMany(3, phpKind.act, tagged("job"), oneAttempt)

			result := env.Run("flush", "--workers=1")

			for id := first; id < first+3; id++ {
				assert.Equal(t, ranOnce, env.Events(id))
			}
			assert.Equal(t, 1, strings.Count(result.Stderr, "even when no job has run"))
		})
	}
}

func TestJobThatKillsItsProcessCostsItsNeighbourNoAttempt(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: slowBoot})
	neighbour, killer := addDeferring(env, "neighbour"), addPHP(env, "", `posix_kill(getmypid(), SIGKILL);`)

	env.MustRun("flush", "--workers=1")

	assert.Equal(t, []string{"started", "buried"}, env.Events(killer))
	finish(t, env, neighbour)
	assert.Equal(t, 1, env.Job(neighbour).Attempts)
	assert.Equal(t, 2, countTag(env, "neighbour"))
	awaitDeferred(t, env, "neighbour")
}

func TestNeighboursFailureRepeatsNothing(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, opts rig.SiteOptions) {
		t.Helper()
		opts.Config = slowBoot
		env := withSite(t, opts)
		failures := map[string]string{
			"throw": `throw new Exception();`, "exit": `exit;`, "wp_die": `wp_die('no');`,
			"fatal error": `eval('function wp_die() {}');`, "timeout": `while (true) sleep(100);`,
			"timeout in a call":  `$ends = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0); fgets($ends[0]);`,
			"timeout in a query": `$wpdb->query('SELECT SLEEP(100)');`,
		}
		if !canTrace(t) {
			delete(failures, "timeout in a call")
			delete(failures, "timeout in a query")
		}
		ids := map[string][2]int64{}
		for name, php := range failures {
			ids[name] = [2]int64{
				addPHP(env, name, fmt.Sprintf(`Handlers\defer('%s'); add_action('shutdown', fn () => wp_cache_set('%[1]s', 'set'));`, name)),
				addTimedPHP(env, "", fmt.Sprintf(`Plain\mark('%s begins'); %s`, name, php), 1),
			}
		}

		env.MustRun("flush", "--workers=1")

		for name, pair := range ids {
			assert.Equal(t, ranOnce, env.Events(pair[0]), name)
			assert.Equal(t, []string{"started", "buried"}, env.Events(pair[1]), name)
			assert.Equal(t, markOf(t, env, name+" begins").Pid, markOf(t, env, name+" hook").Pid, name)
			assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_options WHERE option_name = ?", name), name)
			if opts.Redis != nil {
				assert.Equal(t, "set", env.Eval(`echo wp_cache_get('`+name+`');`), name)
			}
		}
	}
	t.Run("with no drop-in", func(t *testing.T) {
		t.Parallel()
		test(t, rig.SiteOptions{})
	})
	t.Run("with Redis", func(t *testing.T) {
		t.Parallel()
		test(t, rig.SiteOptions{Redis: rigtest.Redis(t)})
	})
}

func pidsByTag(env *harness.Env) map[string]map[int]bool {
	pids := map[string]map[int]bool{}
	for _, mark := range env.Trace() {
		if pids[mark.Tag] == nil {
			pids[mark.Tag] = map[int]bool{}
		}
		pids[mark.Tag][mark.Pid] = true
	}
	return pids
}
