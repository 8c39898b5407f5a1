<?php

/**
 * Runs the plugin's worker from when standard input closes until SIGTERM.
 * Where it would exit, at its limits or on a deadlock, it starts again without the cost of a boot.
 */

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects -- a constant is how the plugin is configured.

// The plugin adds a job's recorded peak, which includes the boot, to its own size. On a shop that passes
// the default of 128 MB, and the worker stalls as soon as it has read a handler's profile.
define('QUEUETY_WORKER_MAX_MEMORY', 1024);

$stopped = false;
pcntl_async_signals(true);
pcntl_signal(SIGTERM, static function () use (&$stopped): void {
    $stopped = true;
    Queuety\Queuety::worker()->stop();
});
Bench\mark('booted');
fgets(STDIN);

while (!$stopped) {
    try {
        Queuety\Queuety::run_worker();
    } catch (PDOException $error) {
        if (!str_contains($error->getMessage(), 'Deadlock')) {
            throw $error;
        }
    }
}
