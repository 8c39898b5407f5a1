<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Connection;
use Queuety\Queuety;

/**
 * The plugin writes next_run and deadline_at in UTC but compares them with NOW(). On a database in another zone,
 * this stands in for its connection and mends those two comparisons. What it writes keeps the database's clock.
 */
final class UtcDeadlines
{
    public static function around(\Closure $task): mixed
    {
        $real = Queuety::connection()->pdo();
        if ((int) $real->query('SELECT NOW() = UTC_TIMESTAMP()')->fetchColumn() === 1) {
            return $task();
        }
        $slot = new \ReflectionProperty(Connection::class, 'pdo');
        $slot->setValue(Queuety::connection(), RewritingPdo::of($real, [
            'next_run <= NOW()' => 'next_run <= UTC_TIMESTAMP()',
            'deadline_at <= NOW()' => 'deadline_at <= UTC_TIMESTAMP()',
        ]));
        try {
            return $task();
        } finally {
            $slot->setValue(Queuety::connection(), $real);
        }
    }
}
