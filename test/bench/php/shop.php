<?php

/**
 * Plugin Name: Benchmark handlers for a shop
 * Description: Each job has a number, which chooses its product or order. A handler throws if it reads the wrong thing.
 */

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects, PSR1.Classes.ClassDeclaration -- a must-use plugin is one file.

namespace Bench;

/** Returns the id of the product or order that a job works on. */
function item(int $number): int
{
    $ids = get_option('bench_items');

    return $ids[$number % count($ids)];
}

function addProduct(int $index): int
{
    $product = new \WC_Product_Simple();
    $product->set_props(['name' => "Product $index", 'sku' => "sku-$index", 'regular_price' => '10']);

    return $product->save();
}

function addOrder(int $index): int
{
    static $products;
    $products ??= array_map(static fn (int $index) => wc_get_product(addProduct($index)), [0, 1, 2]);
    $order = new \WC_Order();
    $order->set_billing_email("buyer$index@example.test");
    foreach ($products as $product) {
        $line = new \WC_Order_Item_Product();
        $line->set_props(['product' => $product, 'quantity' => 1, 'subtotal' => 10, 'total' => 10]);
        $order->add_item($line);
    }
    $order->set_total('30');

    return $order->save();
}

add_action('plugins_loaded', static function (): void {
    abstract class ShopHandler implements Handler
    {
        private static bool $hasRun = false;

        /** @param array{number: int} $payload */
        public function handle(array $payload): void
        {
            $started = microtime(true);
            if (!self::$hasRun) {
                self::$hasRun = true;
                // One that is registered during the shutdown comes after all others.
                register_shutdown_function(static fn () => register_shutdown_function(
                    static fn () => mark('ended ' . getmypid()),
                ));
            }
            if (!$this->work($payload['number'])) {
                throw new \RuntimeException('Wrong result.');
            }
            mark(sprintf('done %d %d %d', getmypid(), $payload['number'], (microtime(true) - $started) * 1e6));
        }

        /** @return array<string, mixed> */
        public function config(): array
        {
            return [];
        }

        abstract protected function work(int $number): bool;
    }

    class SaveProduct extends ShopHandler
    {
        protected function work(int $number): bool
        {
            $product = wc_get_product(item($number));
            $product->set_regular_price((string) $number);

            return $product->save() === item($number);
        }
    }

    class ReadOrder extends ShopHandler
    {
        protected function work(int $number): bool
        {
            $order = wc_get_order(item($number));
            $lines = array_map(static fn (\WC_Order_Item $line) => $line->get_total(), $order->get_items());

            return count($lines) === 3 && (float) array_sum($lines) === (float) $order->get_total();
        }
    }

    class CallApi extends ShopHandler
    {
        protected function work(int $number): bool
        {
            return wp_remote_retrieve_body(wp_remote_get(BENCH_API . "/$number", ['timeout' => 30])) === "/$number";
        }
    }

    class Quick extends ShopHandler
    {
        protected function work(int $number): bool
        {
            return get_woocommerce_currency() === 'USD';
        }
    }

    spl_autoload_register(static function (string $class): void {
        if (preg_match('/^Bench\\\\(Quick\d+)$/', $class, $match) === 1) {
            eval("namespace Bench; class $match[1] extends Quick {}");
        }
    });
}, 21);
