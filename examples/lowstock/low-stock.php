<?php

// Two handlers of a shop, of which main.go has the first in Go. Require this file once the plugins have loaded.

declare(strict_types=1);

namespace LowStock;

use Queuety\Handler;
use Queuety\Queuety;

final class CheckStock implements Handler
{
    public function handle(array $payload): void
    {
        $stock = get_post_meta($payload['product_id'], '_stock', true);
        $alerts = get_option('low_stock_alerts');
        if ($stock === '' || !$alerts || $stock >= $alerts['below']) {
            return;
        }
        Queuety::dispatch('mail_low_stock', ['product_id' => $payload['product_id'], 'to' => $alerts['to']]);
    }

    public function config(): array
    {
        return ['max_attempts' => 5];
    }
}

final class MailLowStock implements Handler
{
    public function handle(array $payload): void
    {
        wp_mail($payload['to'], 'Low stock', get_the_title($payload['product_id']) . ' is running out.');
    }

    public function config(): array
    {
        return [];
    }
}

add_action('init', static function (): void {
    Queuety::register('check_stock', CheckStock::class);
    Queuety::register('mail_low_stock', MailLowStock::class);
});

add_action('woocommerce_product_set_stock', static function (\WC_Product $product): void {
    Queuety::dispatch('check_stock', ['product_id' => $product->get_id()])->on_queue('stock');
});
