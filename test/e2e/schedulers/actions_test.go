package schedulers_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const fenceHook = "queuety_worker_holds_other_runners"

// withShopsCopy in the name of a test gives it WooCommerce's Action Scheduler, in place of release 4.0.
const withShopsCopy = "WooCommerces_copy"

// withEachCopy runs a test with both.
func withEachCopy(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	t.Run("4.0", func(t *testing.T) {
		t.Parallel()
		test(t)
	})
	t.Run(withShopsCopy, func(t *testing.T) {
		t.Parallel()
		rigtest.Slow(t)
		test(t)
	})
}

func actionSchedulerFile(t *testing.T) string {
	t.Helper()
	if strings.Contains(t.Name(), withShopsCopy) {
		return filepath.Join(rigtest.Part(t, "woocommerce"), "packages", "action-scheduler", "action-scheduler.php")
	}
	return filepath.Join(rigtest.Part(t, "action-scheduler"), "action-scheduler.php")
}

// addActionScheduler loads it by itself, which boots far sooner than a shop.
func addActionScheduler(env *harness.Env) {
	env.T.Helper()
	env.AddMustUse(fmt.Sprintf(`require '%s';`, actionSchedulerFile(env.T)))
}

// withActions gives a site with Action Scheduler and testdata/php/actions.php.
func withActions(t *testing.T, config string) *harness.Env {
	t.Helper()
	env := newSite(t, rig.SiteOptions{Config: config})
	env.Exec(`INSERT INTO wp_options (option_name, option_value) VALUES ('action_scheduler_migration_status', 'complete')`)
	addActionScheduler(env)
	addFixture(env, "actions.php")
	return env
}

// addSiteCode gives the site a must-use plugin, in place of the last one that it was given so.
func addSiteCode(env *harness.Env, code string) {
	env.T.Helper()
	harness.WriteFile(env.T, filepath.Join(env.Site.Dir, "wp-content", "mu-plugins", "site-code.php"), "<?php "+code)
}

func count(env *harness.Env, where string) int {
	env.T.Helper()
	return env.Int("SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE " + where)
}

func waitForActions(env *harness.Env, n int, where string) {
	env.T.Helper()
	env.WaitFor(fmt.Sprint(n, " actions with ", where), func() bool { return count(env, where) == n })
}

// statuses are those of a hook's actions, from the oldest.
func statuses(env *harness.Env, hook string) []string {
	env.T.Helper()
	return env.Column("SELECT status FROM wp_actionscheduler_actions WHERE hook = ? ORDER BY action_id", hook)
}

// actionOutcomes are those of a hook's runs in the history, from the oldest.
func actionOutcomes(env *harness.Env, hook string) []string {
	env.T.Helper()
	return env.Column("SELECT outcome FROM wp_queuety_worker_runs WHERE kind = 'action' AND hook = ? ORDER BY id", hook)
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

// passProbe runs a new action in a group of its own, to show that a worker has had its chance at the older ones.
func passProbe(env *harness.Env) {
	env.T.Helper()
	done := count(env, "args = '[\"probe\"]'")
	env.Eval(`as_enqueue_async_action('other', ['probe'], 'probe');`)
	waitForActions(env, done+1, "args = '[\"probe\"]' AND status = 'complete'")
}

func TestMigrationThatWasScheduledAgainAsItEndedDoesNotFail(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	withEachCopy(t, func(t *testing.T) {
		const hook = "action_scheduler/migration_hook"
		env := withActions(t, "")
		env.Eval(`as_enqueue_async_action('` + hook + `');`)
		env.MustRun("flush", "--action-scheduler")
		assert.Equal(t, []string{"complete"}, statuses(env, hook))
		assert.Equal(t, []string{"succeeded"}, actionOutcomes(env, hook))
	})
}

func TestActionsOfAGroupRunInTurnAndInOrderAcrossTheFleet(t *testing.T) {
	t.Parallel()
	withEachCopy(t, func(t *testing.T) {
		env := withActions(t, "")
		env.Eval(`foreach (['none' => '', 'a' => 'a', 'b' => 'b'] as $line => $group) {
			as_schedule_single_action(time() - 999, 'act', ["first", 'go'], $group, false, 0);
			foreach (range(1, 30) as $n) as_schedule_single_action(time() - $n % 7, $n % 3 ? 'step' : 'other_step', [$line, $n], $group, false, 9 + $n % 2);
		}`)
		env.Exec("UPDATE wp_actionscheduler_actions SET attempts = 1 WHERE action_id % 5 = 0")
		flushes := []*harness.Process{env.Start("flush", "--action-scheduler", "--workers=2"), env.Start("flush", "--action-scheduler", "--workers=2")}
		env.WaitForMarks(3) // the groups run side by side
		want := map[string][]string{}
		for _, tag := range env.Column(`SELECT CONCAT(JSON_UNQUOTE(JSON_EXTRACT(args, '$[0]')), ' ', JSON_EXTRACT(args, '$[1]'))
			FROM wp_actionscheduler_actions WHERE hook LIKE '%step' ORDER BY priority, attempts, scheduled_date_gmt, action_id`) {
			line, _, _ := strings.Cut(tag, " ")
			want[line] = append(want[line], tag)
		}
		assert.Len(t, env.Tags(), 3)
		env.Release("go")
		for _, flush := range flushes {
			require.Zero(t, flush.Wait().Code)
		}

		require.Len(t, want, 3)
		for line, tags := range want {
			assert.Equal(t, tags, tagsLike(env, line+" "))
		}
		assert.Empty(t, tagsLike(env, "overlap"))
		assert.Len(t, actionOutcomes(env, "step"), 60)
		assertNothingIsClaimed(env)
	})
}

func TestSitesFiltersSayWhichActionsRunInWhatOrderAndHowMany(t *testing.T) {
	t.Parallel()
	env := withActions(t, "")
	env.Eval(`foreach (range(1, 5) as $n) as_enqueue_async_action('step', ['line', $n], 'a');
		as_enqueue_async_action('act', ['left out'], "it's 100% theirs?");`)

	addSiteCode(env, `add_filter('action_scheduler_queue_runner_concurrent_batches', fn () => 0);`)
	env.MustRun("flush", "--action-scheduler")
	assert.Empty(t, env.Tags())

	const leaveOut = `add_action('init', fn () => ActionScheduler::store()->set_claim_filter('exclude-groups', ["it's 100% theirs?"]));`
	addSiteCode(env, leaveOut+`add_filter('action_scheduler_claim_actions_order_by', fn () => 'ORDER BY action_id DESC');`)
	env.MustRun("flush", "--action-scheduler")
	assert.Equal(t, []string{"line 5", "line 4", "line 3", "line 2", "line 1"}, env.Tags())

	addSiteCode(env, leaveOut+`add_filter('action_scheduler_queue_runner_concurrent_batches', fn () => 3);`)
	env.Eval(`foreach (range(1, 4) as $n) as_enqueue_async_action('act', ['wide', 'go'], 'a');`)
	worker := env.Work("--action-scheduler", "--workers=6")
	env.WaitForMarks(8)
	passProbe(env)
	assert.Len(t, tagsLike(env, "wide"), 3)
	env.Release("go")
	waitForActions(env, 4, "hook = 'act' AND status = 'complete'")
	worker.Stop()
}

func TestActionsOfACustomStoreRunInTheirGroups(t *testing.T) {
	t.Parallel()
	withEachCopy(t, func(t *testing.T) {
		env := withActions(t, "")
		addSiteCode(env, `add_filter('action_scheduler_store_class', fn () => 'ActionScheduler_wpPostStore', 999);`)
		env.Eval(`foreach (range(1, 4) as $n) foreach (['a', 'b'] as $group) as_schedule_single_action(time() - 99 + $n, 'step', [$group, $n], $group);
			as_schedule_recurring_action(time() - 9, 3600, 'killed');`)

		env.MustRun("flush", "--action-scheduler", "--workers=3")

		assert.Equal(t, []string{"a 1", "a 2", "a 3", "a 4"}, tagsLike(env, "a "))
		assert.Equal(t, []string{"b 1", "b 2", "b 3", "b 4"}, tagsLike(env, "b "))
		assert.Empty(t, tagsLike(env, "overlap"))
		assert.Equal(t, []string{"failed", "pending"}, env.Column("SELECT post_status FROM wp_posts WHERE post_title = 'killed' ORDER BY ID"))
	})
}

func TestActionsNeedNothingOfQueuety(t *testing.T) {
	t.Parallel()
	for name, state := range map[string]rig.PluginState{"absent": rig.PluginAbsent, "inactive": rig.PluginInactive} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newSite(t, rig.SiteOptions{Plugin: state})
			if state == rig.PluginAbsent {
				env.Exec("DROP TABLE " + strings.Join(env.Column(`SHOW TABLES LIKE 'wp\_queuety%'`), ", "))
			}
			addActionScheduler(env) // which starts with its hybrid store
			env.Eval(`as_enqueue_async_action('act', ['ran']);`)

			env.MustRun("flush", "--action-scheduler")

			assert.Equal(t, []string{"complete"}, statuses(env, "act"))
			assert.Equal(t, []string{"succeeded"}, actionOutcomes(env, "act"))
		})
	}
}

func TestActionSchedulerIsPickedUpAfterADeploy(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	env := newSite(t, rig.SiteOptions{})
	env.AddMustUse("")
	worker := env.Work("--action-scheduler")
	env.WaitFor("the notice", func() bool { return strings.Contains(worker.Stderr(), "the site has no Action Scheduler") })
	addActionScheduler(env)
	env.Eval(`as_enqueue_async_action('reports');`)
	waitForTag(env, "hook [true,true]")
	worker.Stop()
}

func TestCleanupOfActionsGoesOnWithoutItsRunnerAndKeepsUp(t *testing.T) {
	t.Parallel()
	withEachCopy(t, func(t *testing.T) {
		env := withActions(t, "")
		addSiteCode(env, `add_action('action_scheduler_run_queue', fn () => Plain\mark('runner'));
			add_filter('action_scheduler_retention_period', fn () => 3 * DAY_IN_SECONDS);
			add_filter('action_scheduler_default_cleaner_statuses', fn () => ['complete']);`)
		env.Eval(`foreach (['old', 'stale', 'dead', 'recent', 'canceled'] as $tag) as_enqueue_async_action('act', [$tag]);`)
		env.Exec(`UPDATE wp_actionscheduler_actions SET claim_id = 999, last_attempt_gmt = UTC_TIMESTAMP() - INTERVAL IF(args = '["recent"]', 2, 4) DAY,
			status = CASE args WHEN '["stale"]' THEN 'pending' WHEN '["dead"]' THEN 'in-progress' WHEN '["canceled"]' THEN 'canceled' ELSE 'complete' END`)
		const old = `args = '["old"]'`
		for range 8 {
			env.Exec(`INSERT INTO wp_actionscheduler_actions (hook, args, status, scheduled_date_gmt, scheduled_date_local, last_attempt_gmt, last_attempt_local)
				SELECT hook, args, status, NOW(), NOW(), last_attempt_gmt, NOW() FROM wp_actionscheduler_actions WHERE ` + old)
		}

		worker := env.Work("--action-scheduler", "--cron")
		waitForActions(env, 0, old)
		waitForTag(env, "stale")
		env.WaitFor("the runner's event to be moved", func() bool {
			return env.Eval(`echo wp_next_scheduled('action_scheduler_run_queue', ['WP Cron']) > time();`) == "1"
		})
		worker.Stop()

		assert.Equal(t, []string{"stale"}, env.Tags())
		assert.Equal(t, []string{"complete", "failed", "complete", "canceled"}, statuses(env, "act"))
	})
}
