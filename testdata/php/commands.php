<?php

// Handlers whose settings a dispatch copies into the job's row. They are dispatched, never run.

namespace Commands;

use Queuety\Attributes\QueuetyHandler;
use Queuety\Contracts\Job;
use Queuety\Handler;
use Queuety\Queuety;

// The plugin's interfaces exist only once it has loaded.
add_action('init', function () {
    abstract class Idle implements Handler
    {
        public function handle(array $payload): void
        {
        }

        public function config(): array
        {
            return [];
        }
    }

    class Configured extends Idle
    {
        public function config(): array
        {
            return [
                'queue' => 'own',
                'max_attempts' => 7,
                'concurrency_group' => ' api ',
                'concurrency_limit' => 2,
                'cost_units' => 5,
            ];
        }
    }

    #[QueuetyHandler(name: 'attributed', queue: 'own', max_attempts: 9)]
    class Attributed extends Idle
    {
    }

    class Report implements Job
    {
        public int $tries = 6;
        public string $concurrency_group = 'reports';
        public int $concurrency_limit = 3;
        public int $cost_units = 4;

        public function __construct(public int $id)
        {
        }

        public function handle(): void
        {
        }
    }

    Queuety::register('configured', Configured::class);
});
