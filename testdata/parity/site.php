<?php

// The must-use plugin of the parity suite. Everything that runs leaves a line in the trace.

namespace Scn;

use Queuety\ExecutionContext;
use Queuety\Queuety;

// Only the queue "budget" and the group "paid" have budgets, so other scenarios are unaffected.
define('QUEUETY_RESOURCE_QUEUE_COST_BUDGETS', ['budget' => 5, 'low' => 0]);
define('QUEUETY_RESOURCE_GROUP_COST_BUDGETS', ['paid' => 5]);

function trace(string $what, mixed $data = null): void
{
    $line = $data === null ? $what : "$what " . json_encode($data, JSON_PRESERVE_ZERO_FRACTION);
    \Plain\mark($line, ExecutionContext::job_id());
}

/** The running job's row, as another connection sees it right now. */
function own_row(string $columns): array
{
    global $wpdb;
    return (array) $wpdb->get_row("SELECT $columns FROM wp_queuety_jobs WHERE id = " . ExecutionContext::job_id());
}

/** Leaves a trace line, then throws during the job's first $fail attempts. */
function work(string $tag, int $fail): void
{
    $n = (int) own_row('attempts')['attempts'];
    trace("run $tag attempt=$n");
    if ($n <= $fail) {
        throw new \DomainException("$tag broke on attempt $n");
    }
}

// Must-use plugins load before Queuety's autoloader, and Queuety starts at plugins_loaded:10.
add_action('plugins_loaded', static function () {
    foreach (['handlers', 'jobs', 'middleware', 'callbacks', 'steps'] as $file) {
        require PARITY_DIR . "/site/$file.php";
    }
    $aliases = [
        'scn_plain' => Plain::class, 'scn_echo' => EchoPayload::class, 'scn_configured' => Configured::class,
        'scn_fixed' => FixedBackoff::class, 'scn_list' => ListBackoff::class, 'scn_limited' => Limited::class,
        'scn_wp' => UsesWordPress::class, 'scn_spawn' => Spawner::class, 'scn_beat' => Beating::class,
        'scn_bad' => Misbehaves::class, 'scn_call' => Calls::class, 'scn_task_alias' => Task::class,
    ];
    foreach ($aliases as $name => $class) {
        Queuety::register($name, $class);
    }
    Queuety::registry()->auto_register_from_attribute(Attributed::class);
    Queuety::registry()->auto_register_from_attribute(AttributedDefault::class);
}, 20);

add_action('scn_hook', static fn (...$args) => trace('hook scn_hook', $args), 10, 5);
