<?php

// What the scenarios use beside the plugin's own API.

namespace Scn;

use Queuety\Queuety;

// A number of failures that outlasts every attempt limit.

const ALWAYS = 999;
// No backoff, for a classic handler.
const NO_WAIT = ['__queuety_runtime' => ['backoff' => [0]]];

/** Runs one statement, in which {jobs} and the like stand for the tables. */
function sql(string $query): void
{
    Queuety::connection()->pdo()->exec(preg_replace('/\{([a-z_]+)\}/', 'wp_queuety_$1', $query));
}

/** Makes a job look as if a worker claimed it $age seconds ago. */
function held(int $id, int $attempts, int $age): void
{
    sql("UPDATE {jobs} SET status = 'processing', attempts = $attempts, reserved_at = NOW() - INTERVAL $age SECOND
        WHERE id = $id");
}

/** Queues a row as it is given, with none of its handler's defaults. */
function raw(string $handler, array $payload = [], int $attempts = 1): int
{
    return Queuety::queue()->dispatch($handler, $payload, max_attempts: $attempts);
}

/** Calls the plugin's facade once the queue "default" has run dry. */
function later(string $method, mixed ...$with): void
{
    Queuety::dispatch('scn_call', ['method' => $method, 'with' => $with])->on_queue('low');
}

/** Dispatches a batch that has all three callbacks, and returns its id. */
function batch(array $members, bool $allowFailures = false): int
{
    $batch = Queuety::create_batch($members)->then(Then::class)->catch(Caught::class)->finally(Last::class);
    return ($allowFailures ? $batch->allow_failures() : $batch)->dispatch()->id;
}
