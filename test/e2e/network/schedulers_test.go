package network_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestEventWakesItsSiteUnlessItIsLeftOut(t *testing.T) {
	n := newNetwork(t, rig.SiteOptions{Config: `$wp_filter['pre_schedule_event'][10][] = [
		'function' => fn ($pre, $event) => in_array($event->hook, ['network_test', 'queuety_cron_process']) ? $pre : false, 'accepted_args' => 2];`})
	n.Eval(`_set_cron_array([]); wp_schedule_single_event(time() - 3600, 'queuety_cron_process');`)
	rigtest.Eval(t, n.Site.Second(), `_set_cron_array([]); wp_schedule_single_event(time() - 5, 'queuety_cron_process');`)
	worker := n.Work("--network", "--cron", "--action-scheduler")

	rigtest.Eval(t, n.Site.Second(), `wp_schedule_single_event(time() + 3, 'network_test', ['event']);`)
	n.WaitForMarks(1)

	n.waitUntilLetGo(2)
	worker.Stop()
	assert.Equal(t, 2, n.places()["event"].Site)
	assert.Equal(t, 2, n.boots(1), "once as WP-CLI and once as wp-cron.php, to be asked for its tables")
	assert.Contains(t, n.Run("doctor").Stdout, "no event of WP-Cron is overdue")
}

func TestShopOnOneSiteAndNoQueuetyOnTheOther(t *testing.T) {
	rigtest.Slow(t)
	n := newNetwork(t, rig.SiteOptions{Shop: true})
	n.add(1, 1, `Network\Job`, `{"tag":"shop's job"}`)
	n.add(2, 1, `Network\Job`, `{"tag":"other's job"}`)
	n.MustRun("flush", "--network")

	n.Eval(`_set_cron_array([]); as_enqueue_async_action('network_test', ['action']); update_blog_option(2, 'active_plugins', []);`)
	rigtest.Eval(t, n.Site.Second(), `wp_schedule_single_event(time(), 'network_test', ['event']);`)
	n.MustRun("flush", "--network", "--cron", "--action-scheduler")

	shop, other := place{Site: 1, Host: "example.test/", Prefix: "wp_", Shop: true}, place{Site: 2, Host: "example.test/second/", Prefix: "wp_2_"}
	action, event := shop, other
	action.Host, event.Host = shop.Host+"wp-cron.php", other.Host+"wp-cron.php"
	assert.Equal(t, map[string]place{"shop's job": shop, "action": action, "other's job": other, "event": event}, n.places())
	assert.Contains(t, n.MustRun("doctor", "--network"), "example.test/second: Queuety is not active on this site")
}

func TestActionsOfADeadRunnerWakeTheirSite(t *testing.T) {
	for status, want := range map[string]string{"pending": "complete", "in-progress": "failed"} {
		t.Run(status, func(t *testing.T) {
			n := newNetwork(t, rig.SiteOptions{})
			n.Eval(`update_option('action_scheduler_migration_status', 'complete');`)
			n.AddMustUse(`is_main_site() && require '` + rigtest.Part(t, "woocommerce") + `/packages/action-scheduler/action-scheduler.php';`)
			n.Eval(`as_enqueue_async_action('network_test', ['action']);`)
			n.Exec("DELETE FROM wp_actionscheduler_actions WHERE hook <> 'network_test'")
			n.Exec("UPDATE wp_actionscheduler_actions SET status = ?, claim_id = 9, last_attempt_gmt = UTC_TIMESTAMP() - INTERVAL 6 MINUTE", status)

			n.MustRun("flush", "--network", "--action-scheduler")

			assert.Equal(t, 1, n.Int("SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE hook = 'network_test' AND status = ?", want))
		})
	}
}
