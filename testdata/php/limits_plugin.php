<?php

// Handlers for the tests of limits that need the plugin. Environment variables stand for the deployed code.

namespace Limits;

use Queuety\Contracts\Job;
use Queuety\Handler;
use Queuety\Middleware\RateLimited;
use Queuety\Queuety;
use Queuety\Step;

add_action('plugins_loaded', function () {
    class Mail extends Configured implements Handler
    {
    }

    class Throttled implements Job
    {
        public function handle(): void
        {
            \Plain\mark('throttled');
        }

        public function middleware(): array
        {
            $pairs = array_chunk(deployed('MIDDLEWARE_LIMIT') ?? [], 2);
            return array_map(fn (array $pair) => new RateLimited(...$pair), $pairs);
        }
    }

    class ThrottledWithHook extends Throttled
    {
        public function failed(\Throwable $error): void
        {
        }
    }

    class LimitedStep implements Step
    {
        public function handle(array $state): array
        {
            \Plain\mark('step');
            return [];
        }

        public function config(): array
        {
            return ['rate_limit' => [5, 3600]];
        }
    }

    // Registers and records as its payload says, then marks what the plugin's limiter answers.
    class Ask extends Configured implements Handler
    {
        public function handle(array $payload): void
        {
            [$limiter, $about] = [Queuety::rate_limiter(), $payload['about']];
            if (isset($payload['register'])) {
                $limiter->register($about, ...$payload['register']);
            }
            for ($i = 0; $i < ($payload['record'] ?? 0); $i++) {
                $limiter->record($about);
            }
            \Plain\mark('answer', [
                'limited' => $limiter->is_limited($about),
                'seconds' => $limiter->time_until_available($about),
            ]);
        }
    }

    Queuety::register('mail', Mail::class);
    Queuety::register('php_ask', Ask::class);
    foreach (deployed('BOOT_LIMITS') ?? [] as $handler => $limit) {
        Queuety::rate_limiter()->register($handler, ...$limit);
    }
}, 20);
