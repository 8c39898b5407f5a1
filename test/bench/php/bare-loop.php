<?php

/**
 * Calls handlers with no queue, from when standard input closes until SIGTERM.
 * BENCH_LOOP has the number of the first call, the step to the next, and the handlers that take turns.
 */

declare(strict_types=1);

$stopped = false;
pcntl_async_signals(true);
pcntl_signal(SIGTERM, static function () use (&$stopped): void {
    $stopped = true;
});
Bench\mark('booted');
fgets(STDIN);

['number' => $number, 'step' => $step, 'handlers' => $handlers] = json_decode(getenv('BENCH_LOOP'), true);
for (; !$stopped; $number += $step) {
    wp_cache_flush_runtime();
    (new $handlers[$number % count($handlers)]())->handle(['number' => $number]);
}
