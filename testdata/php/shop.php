<?php

// Handlers for a WooCommerce shop, as its developer would write them.

declare(strict_types=1);

namespace Shop;

add_action('plugins_loaded', static function (): void {
    abstract class Handler implements \Queuety\Handler
    {
        public function config(): array
        {
            return [];
        }
    }

    class SetPrice extends Handler
    {
        public function handle(array $payload): void
        {
            $product = wc_get_product($payload['product']);
            $product->set_regular_price($payload['price']);
            $product->save();
        }
    }

    class SetNote extends Handler
    {
        public function handle(array $payload): void
        {
            $order = wc_get_order($payload['order']);
            $order->set_customer_note($payload['note']);
            $order->save();
        }
    }

    class AddGift extends Handler
    {
        public function handle(array $payload): void
        {
            wp_set_current_user($payload['user']);
            WC()->cart->add_to_cart($payload['product']) || throw new \RuntimeException('Not added.');
        }
    }

    class AddSample extends AddGift
    {
    }
}, 20);
