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

func TestShopsAnalyticsExportIsInOrderAndMailed(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	const exports, orders = 8, 12
	env := newSite(t, rig.SiteOptions{Shop: true})
	addSiteCode(env, `add_filter('woocommerce_admin_orders_report_export_batch_limit', fn () => 2);
		add_filter('pre_wp_mail', function ($sent, $mail) {
			preg_match('/filename=([\w-]+)/', $mail['message'], $link) && Plain\mark("mail $link[1]");
			return true;
		}, 99, 2);`)
	want := env.Eval(fmt.Sprintf(`foreach (range(1, %d) as $n) {
			$order = wc_create_order(['status' => 'processing']);
			$order->set_props(['date_created' => time() - 9999 + 60 * $n, 'date_paid' => time() - 9999 + 60 * $n]);
			Automattic\WooCommerce\Admin\API\Reports\Orders\Stats\DataStore::sync_order($ids[] = $order->save());
		}
		echo implode(' ', $ids);`, orders))
	postponeAll(env)
	fleet := []*harness.Process{env.Work("--action-scheduler", "--workers=4"), env.Work("--action-scheduler", "--workers=4")}

	queued := env.Eval(fmt.Sprintf(`wp_set_current_user(1);
		foreach (range(0, %d) as $n) {
			echo Automattic\WooCommerce\Admin\ReportExporter::queue_report_export("$n", 'orders', ['orderby' => 'date', 'order' => 'asc'], true), ' ';
		}`, exports-1))
	require.Equal(t, strings.Repeat(fmt.Sprint(orders, " "), exports), queued)

	for n := range exports {
		file := fmt.Sprint("wc-orders-report-export-", n)
		waitForTag(env, "mail "+file)
		assert.Equal(t, want, env.Eval(`$lines = file(Automattic\WooCommerce\Admin\ReportCSVExporter::get_reports_directory() . '`+file+`.csv');
			echo implode(' ', array_column(array_map('str_getcsv', $lines), 1));`))
	}
	for _, worker := range fleet {
		worker.Stop()
	}
	assert.Equal(t, exports*orders/2, count(env, "hook = 'woocommerce_admin_report_export' AND status = 'complete'"))
}
