<?php

// The classes of fleet.php that need the plugin's interfaces.

// phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are the plugin's

namespace Fleet;

use Queuety\Contracts;
use Queuety\ExecutionContext;
use Queuety\Queuety;

use function Plain\act;
use function Plain\mark;

trait Unconfigured
{
    public function config(): array
    {
        return [];
    }
}

class Act extends \Plain\Act implements \Queuety\Handler
{
}

Queuety::register('php', Act::class);

class Add implements \Queuety\Step
{
    use Unconfigured;

    public function handle(array $state): array
    {
        return ['n' => ($state['n'] ?? 0) + 1];
    }
}

class Left extends Add
{
    public function handle(array $state): array
    {
        return ['left' => $state['n']];
    }
}

class Right extends Add
{
    public function handle(array $state): array
    {
        return ['right' => $state['n']];
    }
}

class Scripted extends Add
{
    public function handle(array $state): array
    {
        perform($state['script']);
        return [];
    }
}

// Fails once, and moves its retry to another queue, and so to another worker.
class Wanders extends Add
{
    public function handle(array $state): array
    {
        global $wpdb;
        $job = ExecutionContext::job_id();
        if ($wpdb->query("UPDATE wp_queuety_jobs SET queue = 'other' WHERE id = $job AND attempts = 1")) {
            throw new \RuntimeException('try elsewhere');
        }
        return parent::handle($state);
    }
}

class Undo implements Contracts\Compensation
{
    public function handle(array $state): void
    {
        act($state['undo'] ?? ['tag' => 'undoing']);
        mark('undone');
    }
}

class Item implements Contracts\ForEachHandler
{
    use Unconfigured;

    public function handle_item(array $state, mixed $item, int $index): array
    {
        perform($item);
        return ['index' => $index];
    }
}

class Words implements Contracts\StreamingStep
{
    use Unconfigured;

    public function stream(array $state, array $existing_chunks = []): \Generator
    {
        if ($existing_chunks === []) {
            yield 'one ';
            perform($state['between'] ?? []);
        }
        yield 'two';
    }

    public function on_complete(array $chunks, array $state): array
    {
        return ['text' => implode('', $chunks)];
    }
}

class Action implements Contracts\StateAction
{
    public function handle(array $state, ?string $event = null, array $event_payload = [], array $payload = []): array
    {
        perform($state['script']);
        return ['_event' => 'acted'];
    }
}

class Doomed implements Contracts\Job
{
    public int $tries = 1;

    public function __construct(public array $hook)
    {
    }

    public function handle(): void
    {
        throw new \RuntimeException('doomed');
    }

    public function failed(): void
    {
        perform($this->hook);
        mark('hook ends');
    }
}

class FailsLateOnce implements Contracts\Job
{
    public array $backoff = [0];

    public function handle(): void
    {
    }

    public function middleware(): array
    {
        return [new ThrowsAfterwardsOnce()];
    }
}

class ThrowsAfterwardsOnce implements Contracts\Middleware
{
    public function handle(object $job, \Closure $next): void
    {
        $next($job);
        if (add_option('fleet_has_thrown', 'yes')) {
            throw new \RuntimeException('late failure');
        }
    }
}
