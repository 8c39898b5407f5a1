<?php

/**
 * Runs the plugin's worker from when standard input closes until SIGTERM.
 * Where it would exit, at its limits or on a deadlock, it starts again without the cost of a boot.
 */

declare(strict_types=1);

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
