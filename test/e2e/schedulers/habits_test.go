package schedulers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/hooksink"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// withHabits gives a site with testdata/php/cron-habits.php.
func withHabits(t *testing.T) *harness.Env {
	t.Helper()
	env := newSite(t, rig.SiteOptions{})
	addFixture(env, "cron-habits.php")
	return env
}

// activate does as the page of plugins does, in a request of its own.
func activate(env *harness.Env, plugin string) {
	env.T.Helper()
	env.Eval(`require_once ABSPATH . 'wp-admin/includes/admin.php';
		is_wp_error($error = activate_plugin('` + plugin + `')) && wp_die($error);`)
}

func twentyItems() (tags []string) {
	for n := range 20 {
		tags = append(tags, fmt.Sprint("item ", n+1))
	}
	return tags
}

func TestCallbacksThatAreAddedOnlyInCronRun(t *testing.T) {
	t.Parallel()
	underBoth(t, func(t *testing.T, run runDue) {
		env := withHabits(t)
		env.Eval(`wp_schedule_event(time(), 'daily', 'backs_up'); wp_schedule_single_event(time(), 'repairs');`)
		assert.NotContains(t, run(env), "no callback")
		assert.ElementsMatch(t, []string{"backup", "repair"}, env.Tags())
		assert.Equal(t, "1", env.Eval(`echo wp_next_scheduled('backs_up') > time();`))
	})
}

func TestRecurringEventKeepsAnIntervalThatIsAddedOnlyInCron(t *testing.T) {
	t.Parallel()
	underBoth(t, func(t *testing.T, run runDue) {
		env := withHabits(t)
		env.Eval(`add_filter('cron_schedules', 'Habits\add_nightly'); wp_schedule_event(time(), 'nightly', 'backs_up');`)
		run(env)
		assert.Equal(t, "1", env.Eval(`echo wp_next_scheduled('backs_up') > time();`))
		assert.Equal(t, []string{"backup"}, env.Tags())
	})
}

func TestWPFormsSendsARequestFromAnActionThatItHearsOnlyInCron(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	underBoth(t, func(t *testing.T, run runDue) {
		env := newSite(t, rig.SiteOptions{Parts: []string{"wpforms-lite"}})
		env.Eval(`update_option('action_scheduler_migration_status', 'complete');`)
		activate(env, "wpforms-lite/wpforms.php")
		requestCron(env) // in which it creates its tables
		postponeAll(env)
		sink := hooksink.Start(t)
		env.AddMustUse(`add_filter('http_request_args', fn ($args) => ['reject_unsafe_urls' => false] + $args);`)
		env.Eval(`wpforms()->obj('tasks')->create('wpforms_process_async_request')->async()->params('` + sink.URL + `/hook', [])->register();`)
		run(env, "--action-scheduler")
		requireCompleted(env, "wpforms_process_async_request")
		assert.Len(t, sink.Requests("/hook"), 1)
	})
}

func TestShopHearsAnActionWhoseClassLoadsOnlyInCron(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	underBoth(t, func(t *testing.T, run runDue) {
		env := newSite(t, rig.SiteOptions{Shop: true})
		postponeAll(env)
		env.Eval(`WC()->queue()->schedule_single(time(), 'woocommerce_analytics_refund_fix_batch', [0], 'wc-admin-data');`)
		run(env, "--action-scheduler")
		requireCompleted(env, "woocommerce_analytics_refund_fix_batch")
	})
}

func TestEventCannotStoreAScript(t *testing.T) {
	t.Parallel()
	underBoth(t, func(t *testing.T, run runDue) {
		env := withHabits(t)
		env.Eval(`wp_schedule_single_event(time(), 'imports');`)
		run(env)
		assert.Equal(t, []string{"<b>News</b>alert(1)"}, env.Column("SELECT post_content FROM wp_posts WHERE post_title = 'Imported'"))
	})
}

func TestEventThatWatchesItsMemoryDoesAllItems(t *testing.T) {
	t.Parallel()
	underBoth(t, func(t *testing.T, run runDue) {
		env := withHabits(t)
		env.Eval(`wp_schedule_single_event(time(), 'works_through', [20]);`)
		assert.NotContains(t, run(env), "event failed")
		assert.Equal(t, twentyItems(), env.Tags())
	})
}

func TestShopsBackgroundProcessDoesAllItems(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	underBoth(t, func(t *testing.T, run runDue) {
		env := newSite(t, rig.SiteOptions{Shop: true})
		addFixture(env, "background-process.php")
		postponeAll(env)
		// The site is offline, so its request to itself fails and the work is left to the event.
		env.Eval(`array_map([$background_import, 'push_to_queue'], range(1, 20)); $background_import->save()->dispatch();`)
		assert.NotContains(t, run(env), "event failed")
		assert.Equal(t, twentyItems(), env.Tags())
		assert.Empty(t, env.Eval(`echo wp_next_scheduled('wp_import_cron');`), "its event, which it removes when it is done")
	})
}

func TestEventThatEndsItsRequestFailsOnlyWithAMessage(t *testing.T) {
	t.Parallel()
	env := withHabits(t)
	env.Eval(`foreach (['exit', 'empty wp_die', 'wp_die'] as $how) wp_schedule_single_event(time(), 'ends', [$how]);`)
	log := flushLog(env)
	assert.ElementsMatch(t, []string{"deferred by exit", "deferred by empty wp_die", "deferred by wp_die"}, env.Tags())
	assert.Regexp(t, `"event failed" hook=ends .*The feed is gone`, log)
	assert.Equal(t, 1, strings.Count(log, "event failed"), log)
}

func TestActionCanTellThatItRunsInTheBackground(t *testing.T) {
	t.Parallel()
	underBoth(t, func(t *testing.T, run runDue) {
		env := withActions(t, "")
		addFixture(env, "cron-habits.php")
		env.Eval(`as_enqueue_async_action('asks');`)
		run(env, "--action-scheduler")
		require.Len(t, env.Trace(), 1)
		assert.JSONEq(t, `{"cron":true,"queue":true}`, string(env.Trace()[0].Data))
	})
}
