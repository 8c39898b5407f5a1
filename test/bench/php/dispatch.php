<?php

/**
 * Dispatches a job every 5 ms until standard input closes, then prints how long each call took.
 * Its jobs are for a PHP handler, so that they cannot keep a Go-only flush from ending.
 */

declare(strict_types=1);

// A call that meets a lock now fails instead of waiting. MySQL rounds this up to one second.
Queuety\Queuety::connection()->pdo()->exec('SET SESSION innodb_lock_wait_timeout = 0');
Queuety\Queuety::dispatch(Bench\Act::class)->id(); // loads the classes
Bench\mark('dispatching');

$result = ['milliseconds' => [], 'blocked' => 0];
do {
    $started = hrtime(true);
    try {
        Queuety\Queuety::dispatch(Bench\Act::class)->id();
    } catch (Throwable $error) {
        if (!preg_match('/Lock wait timeout|Deadlock/', $error->getMessage())) {
            throw $error;
        }
        $result['blocked']++;
    }
    $result['milliseconds'][] = (hrtime(true) - $started) / 1e6;
    [$input, $none] = [[STDIN], null];
} while (stream_select($input, $none, $none, 0, 5000) === 0);

echo json_encode($result);
