<?php

// Steps, callbacks and helpers for the tests in which several workers share a site. It needs plain.php.

namespace Fleet;

use Queuety\Enums\StateMachineStatus;
use Queuety\Queuety;

use function Plain\act;
use function Plain\mark;

/** Follows a script of plain.php, and then ends badly in the way that "end" names. */
function perform(array $script): void
{
    act($script);
    match ($script['end'] ?? null) {
        'exit' => exit(3),
        'kill' => posix_kill(getmypid(), SIGKILL),
        'binary' => throw new \RuntimeException("bad \xff bytes"),
        'sleep' => sleep(300),
        'outstay' => outstay(),
        null => null,
    };
}

/** Outlasts a timeout, even one that arrives as an exception. */
function outstay(): void
{
    while (true) {
        try {
            sleep(300);
        } catch (\Throwable) {
            continue;
        }
    }
}

/** A job of a chain or a batch, as the plugin's builders take it. */
function link(string $handler, array $script = [], string $queue = 'default'): array
{
    return ['handler' => $handler, 'payload' => $script, 'queue' => $queue, 'max_attempts' => 1];
}

function batch(array $members): int
{
    return Queuety::create_batch($members)->then(Then::class)->catch(Caught::class)->finally(Last::class)
        ->dispatch()->id;
}

function machine(array $script): int
{
    return Queuety::machine('machine')
        ->state('acting')->action(Action::class)->on('acted', 'done')
        ->state('done', StateMachineStatus::Completed)
        ->max_attempts(1)
        ->dispatch(['script' => $script]);
}

class Then
{
    public function handle($batch): void
    {
        mark('then ' . $batch->id);
    }
}

class Caught
{
    public function handle($batch): void
    {
        mark('catch ' . $batch->id);
    }
}

class Last
{
    public function handle($batch): void
    {
        mark('finally ' . $batch->id);
    }
}

class Exits
{
    public function handle(): void
    {
        perform(['tag' => 'callback exits', 'end' => 'exit']);
    }
}

class ChainCatch
{
    public function handle($job, \Throwable $error): void
    {
        mark("chain catch $job->handler: {$error->getMessage()}");
    }
}

class Overdue
{
    public function handle(array $state): void
    {
        act($state['deadline']);
    }
}

add_action('fleet_hook', static fn (...$arguments) => mark('hook ' . json_encode($arguments)), 10, 5);

// Must-use plugins load before Queuety's autoloader.
add_action('plugins_loaded', static function () {
    require FLEET_ENGINE;
}, 20);
