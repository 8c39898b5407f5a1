<?php

/**
 * Plugin Name: Demo handlers
 * Description: Without Queuety, a handler is any class with handle(array) and config().
 */

declare(strict_types=1);

// phpcs:disable PSR1.Classes.ClassDeclaration -- a must-use plugin is one file, and short names read better.

final class PublishPost
{
    /** @param array{title: string} $payload */
    public function handle(array $payload): void
    {
        wp_insert_post(['post_title' => $payload['title'], 'post_status' => 'publish']);
    }

    /** @return array<string, mixed> */
    public function config(): array
    {
        return [];
    }
}

final class ChargeCard
{
    /** @param array{order: int} $payload */
    public function handle(array $payload): void
    {
        throw new RuntimeException("card declined for order {$payload['order']}");
    }

    /** @return array<string, mixed> */
    public function config(): array
    {
        return ['max_attempts' => 2, 'backoff' => [0]];
    }
}

final class SendEmail
{
    /** @param array{to: string} $payload */
    public function handle(array $payload): void
    {
        wp_mail($payload['to'], 'Welcome', 'The demo site drops all mail.');
    }

    /** @return array<string, mixed> */
    public function config(): array
    {
        return ['rate_limit' => [2, 3600]];
    }
}
