package shop_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/hooksink"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestJobSendsAWebhookThatWasJustCreated(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	env := harness.WithSite(t, rig.SiteOptions{Shop: true, Redis: rigtest.Redis(t), MustUse: []string{rigtest.Fixture("php/shop.php")}})
	sink := hooksink.Start(t)
	env.AddMustUse(`add_filter('http_request_args', fn ($args) => ['reject_unsafe_urls' => false] + $args);`)
	order := create(env, `
		$order = wc_create_order();
		$order->set_date_created('-1 hour'); // WooCommerce takes an early update for part of the creation
		return [$order->save()];`)[0]
	worker := env.Work("--cron", "--action-scheduler")
	complete(env, `Shop\SetNote`, `{"order":%d,"note":"Nobody listens yet"}`, order)

	env.Eval(`$webhook = new WC_Webhook();
		$webhook->set_props(['topic' => 'order.updated', 'status' => 'active', 'user_id' => 1, 'delivery_url' => '` + sink.URL + `/hook']);
		$webhook->save();`)
	complete(env, `Shop\SetNote`, `{"order":%d,"note":"Ring twice"}`, order)

	// WooCommerce queues the delivery at shutdown, which is over when the job is completed.
	const deliveries = "SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE hook = 'woocommerce_deliver_webhook_async'"
	require.NotZero(t, env.Int(deliveries), "queued deliveries")
	env.WaitFor("the delivery", func() bool { return env.Int(deliveries+" AND status IN ('pending', 'in-progress')") == 0 })
	worker.Stop()
	delivered := 0
	for _, request := range sink.Requests("/hook") {
		delivered += strings.Count(request.Body, "Ring twice")
	}
	assert.Equal(t, 1, delivered)
}
