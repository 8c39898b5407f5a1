<?php

// Work of the plugin's that is half done for as long as the jobs of the Late classes are held back.

namespace Care;

use Queuety\Enums\StateMachineStatus;
use Queuety\Queuety;

function dispatch(): void
{
    Queuety::workflow('flow')->parallel([Step::class, LateStep::class])->dispatch();
    Queuety::chain([new Task(), new LateTask()])->dispatch();
    Queuety::create_batch([new Task(), new LateTask()])->dispatch();
    Queuety::machine('machine')
        ->state('acting')->action(Action::class)->on('acted', 'waiting')
        ->state('waiting')->on('close', 'done')
        ->state('done', StateMachineStatus::Completed)
        ->dispatch();
}

add_action('plugins_loaded', static function (): void {
    class Step implements \Queuety\Step
    {
        public function handle(array $state): array
        {
            return [];
        }

        public function config(): array
        {
            return [];
        }
    }

    class LateStep extends Step
    {
    }

    class Task implements \Queuety\Contracts\Job
    {
        public function handle(): void
        {
        }
    }

    class LateTask extends Task
    {
    }

    class Action implements \Queuety\Contracts\StateAction
    {
        public function handle(
            array $state,
            ?string $event = null,
            array $event_payload = [],
            array $payload = [],
        ): array {
            return ['_event' => 'acted'];
        }
    }
});
