package schedulers_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/hooksink"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const fenceHook = "queuety_worker_holds_other_runners"

// addActionScheduler loads WooCommerce's copy by itself, which boots far sooner than a shop.
func addActionScheduler(env *harness.Env) {
	env.T.Helper()
	library := filepath.Join(rigtest.Part(env.T, "woocommerce"), "packages", "action-scheduler", "action-scheduler.php")
	env.AddMustUse(fmt.Sprintf(`require '%s';`, library))
}

func withActions(t *testing.T, config string) *harness.Env {
	t.Helper()
	env := newSite(t, rig.SiteOptions{Config: config})
	env.Eval(`update_option('action_scheduler_migration_status', 'complete');`)
	addActionScheduler(env)
	return env
}

func count(env *harness.Env, where string) int {
	env.T.Helper()
	return env.Int("SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE " + where)
}

func logged(env *harness.Env, hook, message string) int {
	env.T.Helper()
	return env.Int("SELECT COUNT(*) FROM wp_actionscheduler_logs JOIN wp_actionscheduler_actions USING (action_id) WHERE hook = ? AND message LIKE ?", hook, message)
}

func assertNothingIsClaimed(env *harness.Env) {
	env.T.Helper()
	assert.Zero(env.T, count(env, "status = 'pending' AND claim_id <> 0 AND hook <> '"+fenceHook+"'"))
	assert.Equal(env.T, count(env, "hook = '"+fenceHook+"'"), env.Int("SELECT COUNT(*) FROM wp_actionscheduler_claims"))
}

func TestEachActionRunsOnceBesideOtherRunners(t *testing.T) {
	t.Parallel()
	env := withActions(t, "")
	env.Eval(`foreach (range(1, 200) as $n) as_schedule_single_action(time() - 3600, $n % 2 ? 'act' : 'other', ["$n"]);`)
	assert.Regexp(t, `actions +200 actions of Action Scheduler are more .*\s+Fix: .* --action-scheduler`, env.MustRun("doctor"))
	flushes := []*harness.Process{env.Start("flush", "--action-scheduler"), env.Start("flush", "--action-scheduler")}
	env.WaitForMarks(1)
	request(env, `add_filter('action_scheduler_queue_runner_concurrent_batches', fn () => 99); ActionScheduler::runner()->run();`)()
	for _, flush := range flushes {
		require.Zero(t, flush.Wait().Code)
	}
	assert.Len(t, env.Tags(), 200)
	assert.Equal(t, 200, count(env, "status = 'complete' AND attempts = 1 AND hook IN ('act', 'other')"))
	assert.NotZero(t, logged(env, "act", "action complete via queuety-worker"))
	assertNothingIsClaimed(env)
}

func TestBadActionsFailAloneWithTheirCause(t *testing.T) {
	t.Parallel()
	env := withActions(t, "")
	require.NoError(t, schema.Migrate(t.Context(), env.Database(), schema.OfHooks))
	require.NoError(t, admission.ChangeHookRule(t.Context(), env.Database(), "hangs", func(rule *admission.HookRule) { rule.Timeout = time.Second }))
	causes := map[string]string{
		"hangs": "maximum execution time", "throws": "No luck", "exits": "exit()", "fatal": "Cannot redeclare", "killed": "killed",
		"transaction": "transaction open", "orphan": "no callbacks",
	}
	for hook := range causes {
		env.Eval(`as_schedule_recurring_action(time() - 1, 3600, '` + hook + `'); as_enqueue_async_action('act', ['fine']);`)
	}
	result := env.Run("flush", "--action-scheduler", "--workers=2")
	require.Zero(t, result.Code, result.Stderr)
	assert.Len(t, env.Tags(), len(causes))
	for hook, cause := range causes {
		assert.Equal(t, 1, count(env, "status = 'failed' AND hook = '"+hook+"'"), hook)
		assert.Equal(t, 1, count(env, "status = 'pending' AND hook = '"+hook+"'"), "the next of %s", hook)
		assert.Equal(t, 1, logged(env, hook, "%"+cause+"%"), hook)
		assert.Contains(t, result.Stderr, `"action failed" hook=`+hook)
	}
	assertNothingIsClaimed(env)
}

func TestRunnersEventIsLeftOutButItsCleanupIsNot(t *testing.T) {
	t.Parallel()
	env := withActions(t, "")
	env.Eval(`foreach (['old', 'stale', 'dead'] as $tag) as_enqueue_async_action('act', [$tag]);`)
	env.Exec(`UPDATE wp_actionscheduler_actions SET last_attempt_gmt = '2020-01-01', claim_id = 999,
		status = CASE args WHEN '["old"]' THEN 'complete' WHEN '["dead"]' THEN 'in-progress' ELSE status END WHERE hook = 'act'`)
	harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content", "mu-plugins", "runner.php"),
		`<?php add_action('action_scheduler_run_queue', fn () => Plain\mark('runner'));`)
	env.MustRun("flush", "--action-scheduler", "--cron")
	assert.Equal(t, []string{"stale"}, env.Tags())
	assert.Equal(t, 2, count(env, "hook = 'act'"))
	assert.Equal(t, 1, count(env, "status = 'failed'"))
	assert.Equal(t, "1", env.Eval(`echo wp_next_scheduled('action_scheduler_run_queue', ['WP Cron']) > time();`))
}

func TestNoActionRunsWithoutAClaim(t *testing.T) {
	t.Parallel()
	env := withActions(t, "")
	env.Eval(`as_enqueue_async_action('act', ['unclaimed']);`)
	env.Exec("ALTER TABLE wp_actionscheduler_claims DROP date_created_gmt")
	assert.Contains(t, env.Run("flush", "--action-scheduler").Stderr, "cannot run actions: claim actions")
	assert.Empty(t, env.Tags())
}

func TestActionSchedulerIsPickedUpAfterADeploy(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	env.AddMustUse("")
	worker := env.Work("--action-scheduler")
	env.WaitFor("the notice", func() bool { return strings.Contains(worker.Stderr(), "the site has no Action Scheduler") })
	addActionScheduler(env)
	env.Eval(`as_enqueue_async_action('reports');`)
	waitForTag(env, "hook [true,true]")
	worker.Stop()
}

func TestShopDeliversAWebhook(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	env := newSite(t, rig.SiteOptions{Shop: true, Redis: rigtest.Redis(t)})
	sink := hooksink.Start(t)
	env.AddMustUse(`add_filter('http_request_args', fn ($args) => ['reject_unsafe_urls' => false] + $args);`)
	env.Eval(`$webhook = new WC_Webhook();
		$webhook->set_props(['topic' => 'order.created', 'status' => 'active', 'user_id' => 1, 'delivery_url' => '` + sink.URL + `/hook']);
		$webhook->save();`)
	worker := env.Work("--action-scheduler", "--cron")
	env.Eval(`wc_create_order(['customer_note' => 'Ring twice']);`)
	env.WaitFor("the delivery", func() bool {
		return logged(env, "woocommerce_deliver_webhook_async", "action complete via queuety-worker") > 0
	})
	worker.Stop()
	delivered := 0
	for _, request := range sink.Requests("/hook") {
		delivered += strings.Count(request.Body, "Ring twice")
	}
	assert.Equal(t, 1, delivered)
}

func TestActionThatIsDeletedAsItCompletesStillRecurs(t *testing.T) {
	t.Parallel()
	env := withActions(t, `$wp_filter['action_scheduler_completed_action'][10][] = ['accepted_args' => 1,
		'function' => fn ($id) => $GLOBALS['wpdb']->delete('wp_actionscheduler_actions', ['action_id' => $id])];`)
	env.Eval(`as_schedule_recurring_action(time() - 5, 3600, 'act', ['recurring']);`)

	result := env.Run("flush", "--action-scheduler")

	assert.NotContains(t, result.Stderr, "hook=act ")
	assert.Equal(t, 1, count(env, "hook = 'act' AND status = 'pending'"))
}

func TestBacklogOfActionsWaitsOutADeployThatBeginsInIt(t *testing.T) {
	t.Parallel()
	// The second action begins the copy, whose file the others load. A slow boot would have them all share its process.
	env := withActions(t, `usleep(250000);
		$wp_filter['copied'][10][] = ['accepted_args' => 1, 'function' => function ($begins) {
			require ABSPATH . 'library.php';
			$begins && file_put_contents(ABSPATH . 'library.php', '<?php broken(') && usleep(400000);
			Plain\mark('copied');
		}];`)
	library := harness.WriteFile(t, filepath.Join(env.Site.Dir, "library.php"), "<?php")
	env.Eval(`foreach ([0, 1, 0, 0] as $n => $begins) as_schedule_single_action(time() - 60 + $n, 'copied', [$begins, $n]);`)
	flush := env.Start("flush", "--action-scheduler", "--workers=1")
	env.WaitForMarks(2)

	harness.WriteFile(t, library, "<?php // whole")

	require.Zero(t, flush.Wait().Code)
	assert.Equal(t, 4, count(env, "hook = 'copied' AND status = 'complete'"))
}
