// Package shop_test checks that jobs leave a WooCommerce shop as web requests would.
// Deferred work is looked for while the worker runs, since its stop would do what was put off.
package shop_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/hooksink"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// onShops runs a test on a shop without Redis and on one with it. Both have testdata/php/shop.php.
func onShops(t *testing.T, test func(t *testing.T, env *harness.Env)) {
	t.Helper()
	rigtest.Slow(t)
	for _, cache := range []string{"plain", "redis"} {
		t.Run(cache, func(t *testing.T) {
			t.Parallel()
			opts := rig.SiteOptions{Shop: true, MustUse: []string{rigtest.Fixture("php/shop.php")}}
			if cache == "redis" {
				opts.Redis = rigtest.Redis(t)
			}
			env := harness.WithSite(t, opts)
			env.Program = "github.com/queuety-worker/queuety-worker"
			test(t, env)
		})
	}
}

// complete adds a job, and waits until it has run.
func complete(env *harness.Env, handler, payload string, args ...any) {
	env.T.Helper()
	id := env.Add(handler, fmt.Sprintf(payload, args...), harness.Columns{"max_attempts": 1})
	var job harness.Job
	env.WaitFor("the job to end", func() bool {
		job = env.Job(id)
		return job.Status != "pending" && job.Status != "processing"
	})
	require.Nil(env.T, job.ErrorMessage)
	require.Equal(env.T, "completed", job.Status)
}

// create runs PHP code that returns a list of ids.
func create(env *harness.Env, code string) (ids []int) {
	env.T.Helper()
	require.NoError(env.T, json.Unmarshal([]byte(env.Eval("echo json_encode((function () {"+code+"})());")), &ids))
	return ids
}

func TestVariationsPriceReachesItsParent(t *testing.T) {
	t.Parallel()
	onShops(t, func(t *testing.T, env *harness.Env) {
		ids := create(env, `
			$parent = new WC_Product_Variable();
			$parent->set_name('Shirt');
			$variation = new WC_Product_Variation();
			$variation->set_props(['parent_id' => $parent->save(), 'regular_price' => '10']);
			return [$parent->get_id(), $variation->save()];`)
		parent, variation := ids[0], ids[1]
		storedPrice := func() int {
			return env.Int("SELECT IFNULL(MAX(min_price), 0) DIV 1 FROM wp_wc_product_meta_lookup WHERE product_id = ?", parent)
		}
		// With Redis, this also fills the cache that the job must invalidate.
		shownPrice := fmt.Sprintf(`echo get_post_meta(%d, '_price', true), ' ', wc_get_product(%[1]d)->get_variation_price();`, parent)
		require.Equal(t, "10 10.00", env.Eval(shownPrice))
		worker := env.Work("--workers=1")

		for _, price := range []int{25, 40} {
			complete(env, `Shop\SetPrice`, `{"product":%d,"price":"%d"}`, variation, price)
			env.WaitFor("the parent's price", func() bool { return storedPrice() == price })
			assert.Equal(t, fmt.Sprintf("%d %[1]d.00", price), env.Eval(shownPrice))
		}
		worker.Stop()
	})
}

func TestEachUpdateOfAnOrderSendsOneWebhook(t *testing.T) {
	t.Parallel()
	onShops(t, func(t *testing.T, env *harness.Env) {
		sink := hooksink.Start(t)
		// A scheduled delivery would stand for all updates until it has run.
		env.AddMustUse(`add_filter('woocommerce_webhook_deliver_async', '__return_false');
			add_filter('http_request_args', fn ($args) => ['reject_unsafe_urls' => false] + $args);`)
		order := create(env, `
			$order = wc_create_order();
			$order->set_date_created('-1 hour'); // WooCommerce takes an early update for part of the creation
			$order->save();
			$webhook = new WC_Webhook();
			$webhook->set_props(['topic' => 'order.updated', 'status' => 'active', 'user_id' => 1, 'delivery_url' => '`+sink.URL+`/hook']);
			$webhook->save();
			return [$order->get_id()];`)[0]
		delivered := func() (notes []string) {
			for _, request := range sink.Requests("/hook") {
				if request.Header.Get("X-Wc-Webhook-Topic") != "order.updated" {
					continue // a new webhook also sends a ping
				}
				var body struct {
					Note string `json:"customer_note"`
				}
				require.NoError(t, json.Unmarshal([]byte(request.Body), &body))
				notes = append(notes, body.Note)
			}
			return notes
		}
		worker := env.Work("--workers=1")

		notes := []string{"Ring twice", "Leave it next door"}
		for i, note := range notes {
			complete(env, `Shop\SetNote`, `{"order":%d,"note":%q}`, order, note)
			env.WaitFor("a webhook", func() bool { return len(delivered()) > i })
		}
		worker.Stop()
		assert.Equal(t, notes, delivered())
	})
}

func TestHandlersDoNotShareACart(t *testing.T) {
	t.Parallel()
	onShops(t, func(t *testing.T, env *harness.Env) {
		ids := create(env, `
			foreach (['ann', 'bob'] as $name) {
				$product = new WC_Product_Simple();
				$product->set_props(['name' => "For $name", 'regular_price' => '10']);
				$ids[] = wc_create_new_customer("$name@example.test", $name, wp_generate_password());
				$ids[] = $product->save();
			}
			return $ids;`)
		ann, gift, bob, sample := ids[0], ids[1], ids[2], ids[3]

		// Both wait before the worker starts, so that the second follows the first at once.
		env.Add(`Shop\AddGift`, fmt.Sprintf(`{"user":%d,"product":%d}`, ann, gift))
		env.Add(`Shop\AddSample`, fmt.Sprintf(`{"user":%d,"product":%d}`, bob, sample))
		env.MustRun("flush", "--workers=1")

		require.Equal(t, 2, env.Count("completed"))
		assert.Equal(t, fmt.Sprintf("[%d][%d]", gift, sample), env.Eval(fmt.Sprintf(`
			foreach ([%d, %d] as $user) {
				echo json_encode(array_column(get_user_meta($user, '_woocommerce_persistent_cart_1', true)['cart'], 'product_id'));
			}`, ann, bob)))
	})
}
