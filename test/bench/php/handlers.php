<?php

/**
 * Plugin Name: Benchmark handlers
 * Description: The PHP twins of the Go handlers in worker/main.go.
 */

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects, PSR1.Classes.ClassDeclaration -- a must-use plugin is one file.

namespace Bench;

function mark(string $tag): void
{
    file_put_contents((string) getenv('BENCH_TRACE'), sprintf("%d %s\n", microtime(true) * 1e6, $tag), FILE_APPEND);
}

// The plugin's interface, if there is one, loads after must-use plugins.
add_action('plugins_loaded', static function (): void {
    if (interface_exists(\Queuety\Handler::class)) {
        interface Handler extends \Queuety\Handler
        {
        }

        class Step implements \Queuety\Step
        {
            public function handle(array $state): array
            {
                mark('step');
                return [];
            }

            public function config(): array
            {
                return [];
            }
        }
    } else {
        interface Handler
        {
        }
    }

    class Act implements Handler
    {
        /** @param array{tag?: string, wait_ms?: int, fail?: bool} $payload */
        public function handle(array $payload): void
        {
            if (($payload['tag'] ?? '') !== '') {
                mark($payload['tag']);
            }
            if (($payload['wait_ms'] ?? 0) > 0) {
                usleep(1000 * $payload['wait_ms']);
            }
            if (isset($payload['fail'])) {
                throw new \RuntimeException('Failed as asked.');
            }
        }

        /** @return array<string, mixed> */
        public function config(): array
        {
            return [];
        }
    }

    class Limited extends Act
    {
        /** @return array<string, mixed> */
        public function config(): array
        {
            return ['rate_limit' => array_map('intval', explode('/', (string) getenv('BENCH_LIMIT')))];
        }
    }

    class OtherLimited extends Limited
    {
    }

    class Call extends Act
    {
        /** @param array{url: string, key: int, units: int, wait_ms: int} $payload */
        public function handle(array $payload): void
        {
            $response = wp_remote_get("{$payload['url']}?key={$payload['key']}&units={$payload['units']}");
            parent::handle($payload + (wp_remote_retrieve_response_code($response) === 200 ? [] : ['fail' => true]));
        }
    }

    class Retry extends Call
    {
        /** @return array<string, mixed> */
        public function config(): array
        {
            return ['backoff' => [1]];
        }
    }

    // Act0, Act1 and so on are classes of their own, as a site's handlers would be.
    spl_autoload_register(static function (string $class): void {
        if (preg_match('/^Bench\\\\(Act\d+)$/', $class, $match) === 1) {
            eval("namespace Bench; class $match[1] extends Act {}");
        }
    });
}, 20);
