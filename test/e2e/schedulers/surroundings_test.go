package schedulers_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// knownDifferences are all that a site's code may observe under the worker and not under wp-cron.php, with the reasons.
var knownDifferences = map[string]string{
	"PHP_SAPI":                       "the worker runs PHP's command line",
	"STD constants":                  "the command line defines them",
	"max_execution_time":             "the worker keeps the time",
	"WP_DISABLE_FATAL_ERROR_HANDLER": "the worker reports fatal errors",
	"context":                        "Action Scheduler's log names the runner",
	"doing_cron lock":                "each runner has its own value",
}

// moments are those at which testdata/php/surroundings.php looks around, in order.
var moments = []string{"must-use", "plugins_loaded", "init", "callback", "shutdown", "after shutdown"}

// observations are values in JSON, by what was observed and then by the moment.
type observations map[string]map[string]string

const (
	observedEvent  = `wp_schedule_single_event(time(), 'observed', ['one', ['two' => 2]]);`
	observedAction = `as_enqueue_async_action('observed', ['one', ['two' => 2]]);`
	withPageCache  = `define('WP_CACHE', true);`
)

func TestEventSeesWhatItWouldUnderWPCron(t *testing.T) {
	t.Parallel()
	for name, address := range map[string]string{"plain": "http://example.test", "https in a folder": "https://example.test:8443/blog"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newSite(t, rig.SiteOptions{Config: withPageCache})
			env.Exec("UPDATE wp_options SET option_value = ? WHERE option_name IN ('siteurl', 'home')", address)
			assertSameSurroundings(env, observedEvent)
		})
	}
	t.Run("second site", func(t *testing.T) {
		t.Parallel()
		env := newSite(t, rig.SiteOptions{Config: withPageCache, Multisite: true})
		env.Site = env.Site.Second()
		env.MustRun("schema", "install", "--url="+rig.SiteHost+rig.SecondSitePath)
		assertSameSurroundings(env, observedEvent, "--url="+rig.SiteHost+rig.SecondSitePath)
	})
}

func TestActionSeesWhatItWouldUnderWPCron(t *testing.T) {
	t.Parallel()
	assertSameSurroundings(withActions(t, withPageCache), observedAction, "--action-scheduler")
}

func TestShopSeesWhatItWouldUnderWPCron(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	newShop := func(t *testing.T) *harness.Env {
		return newSite(t, rig.SiteOptions{Config: withPageCache, Shop: true, Redis: rigtest.Redis(t)})
	}
	t.Run("event", func(t *testing.T) {
		t.Parallel()
		assertSameSurroundings(newShop(t), observedEvent)
	})
	t.Run("action", func(t *testing.T) {
		t.Parallel()
		assertSameSurroundings(newShop(t), observedAction, "--action-scheduler")
	})
}

func TestEventHasAMemoryLimitWhereTheCommandLineHasNone(t *testing.T) {
	t.Parallel()
	underBoth(t, func(t *testing.T, run runDue) {
		env := withHabits(t)
		env.Eval(`wp_schedule_single_event(time(), 'tells_memory');`)
		run(env)
		require.Len(t, env.Trace(), 1)
		var limit int
		require.NoError(t, json.Unmarshal(env.Trace()[0].Data, &limit))
		assert.GreaterOrEqual(t, limit, 128<<20)
	})
}

// assertSameSurroundings has PHP code schedule the hook "observed", once for wp-cron.php and once for flush.
func assertSameSurroundings(env *harness.Env, schedule string, flags ...string) {
	t := env.T
	t.Helper()
	addFixture(env, "surroundings.php")
	harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content", "advanced-cache.php"), "<?php")
	env.Eval(`update_option('timezone_string', 'Asia/Tokyo'); $wpdb->replace($wpdb->options, ['option_name' => 'WPLANG', 'option_value' => 'de_DE']); wp_cache_flush();`)
	requestCron(env, flags...) // in which plugins do what they do only once
	postponeAll(env)

	env.Eval(schedule)
	requestCron(env, flags...)
	postponeAll(env)
	env.Eval(schedule)
	env.MustRun(slices.Concat([]string{"flush", "--cron", harness.PHPFlag(t, "-d memory_limit=128M")}, flags)...)

	marks := env.Trace()
	require.Len(t, marks, 2)
	var want, got observations
	require.NoError(t, json.Unmarshal(marks[0].Data, &want))
	require.NoError(t, json.Unmarshal(marks[1].Data, &got))
	for _, moment := range moments {
		require.Equal(t, `"cgi-fcgi"`, want["PHP_SAPI"][moment], moment)
		require.Equal(t, `"cli"`, got["PHP_SAPI"][moment], moment)
	}
	if found := differences(want, got); len(found) > 0 {
		t.Errorf("the worker differs from wp-cron.php:\n%s", strings.Join(found, "\n"))
	}
}

// differences has a line for each that is not known, with the moments at which it shows.
func differences(want, got observations) (lines []string) {
	all := maps.Clone(want)
	maps.Copy(all, got)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if _, isKnown := knownDifferences[name]; isKnown {
			continue
		}
		shownAt := map[string][]string{}
		for _, moment := range moments {
			if theirs, ours := want[name][moment], got[name][moment]; theirs != ours {
				line := fmt.Sprintf("%s is %s, not %s", name, cmp.Or(ours, "undefined"), cmp.Or(theirs, "undefined"))
				shownAt[line] = append(shownAt[line], moment)
			}
		}
		for _, line := range slices.Sorted(maps.Keys(shownAt)) {
			lines = append(lines, fmt.Sprintf("%s (%s)", line, strings.Join(shownAt[line], ", ")))
		}
	}
	return lines
}
