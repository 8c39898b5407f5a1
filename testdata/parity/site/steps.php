<?php

// Workflow steps and state-machine actions.

// phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are the plugin's

namespace Scn;

use Queuety\Contracts;

class Add implements \Queuety\Step
{
    public function handle(array $state): array
    {
        trace('step add', $state['n'] ?? 0);
        return ['n' => ($state['n'] ?? 0) + 1, 'enough' => ($state['n'] ?? 0) >= 2];
    }
    public function config(): array
    {
        return [];
    }
}
class Left extends Add
{
    public function handle(array $state): array
    {
        trace('step left');
        return ['left' => true];
    }
}
class Right extends Add
{
    public function handle(array $state): array
    {
        trace('step right');
        return ['right' => true];
    }
}
class Broken extends Add
{
    public function handle(array $state): array
    {
        work('broken-step', 99);
        return [];
    }
}
class FlakyStep extends Add
{
    public function handle(array $state): array
    {
        work('flaky-step', 1);
        return ['flaky' => 'ok'];
    }
}
class Undo implements Contracts\Compensation
{
    public function handle(array $state): void
    {
        trace('compensate', $state['n'] ?? null);
    }
}
class Overdue
{
    public function handle(array $state): void
    {
        trace('deadline handler');
    }
}
class Square implements Contracts\ForEachHandler
{
    public function handle_item(array $state, mixed $item, int $index): array
    {
        trace('item', [$index, $item]);
        if ($item < 0) {
            throw new \RangeException('negative item');
        }
        return ['square' => $item * $item];
    }
    public function config(): array
    {
        return [];
    }
}
class Words implements Contracts\StreamingStep
{
    public function stream(array $state, array $existing_chunks = []): \Generator
    {
        yield 'one ';
        yield 'two';
    }
    public function on_complete(array $chunks, array $state): array
    {
        trace('stream', $chunks);
        return ['text' => implode('', $chunks)];
    }
    public function config(): array
    {
        return [];
    }
}
class Charge implements Contracts\StateAction
{
    public function handle(
        array $state,
        ?string $event = null,
        array $event_payload = [],
        array $payload = [],
    ): array|string {
        trace('action', [$event, $event_payload]);
        if (!empty($event_payload['decline'])) {
            throw new \RuntimeException('card declined');
        }
        return ['paid' => true, '_event' => 'charged'];
    }
}
