<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Config;
use Queuety\Enums\Priority;
use Queuety\ExecutionContext;
use Queuety\Heartbeat;
use Queuety\Job;
use Queuety\Queuety;

/** Passes work to the plugin's own code. */
final class Engine
{
    /** Surrounds a handler or a callback, without which its heartbeats and its context are silently empty. */
    public static function within(Attempt $attempt, \Closure $work): mixed
    {
        self::forgetCache();
        Heartbeat::init($attempt->id, Queuety::connection());
        ExecutionContext::enter($attempt->id, null, null, $attempt->payload);
        try {
            return $work();
        } finally {
            ExecutionContext::clear();
            Heartbeat::clear();
        }
    }

    /** Runs a workflow step or a state machine's action. The plugin writes the outcome. */
    public static function process(Attempt $attempt): void
    {
        self::forgetCache();
        $row = self::jobRow($attempt->id);
        if (($row['status'] ?? null) !== 'processing') {
            return;
        }
        // The plugin's timeout is an alarm, which only cuts a sleep short unless signals are asynchronous.
        $wasAsync = function_exists('pcntl_async_signals') ? pcntl_async_signals(true) : null;
        try {
            Queuety::worker()->process_job(self::job($row, $attempt));
        } finally {
            if ($wasAsync !== null) {
                pcntl_async_signals($wasAsync);
            }
        }
    }

    /** Runs one of the periodic tasks and returns its count. */
    public static function upkeep(string $task): int
    {
        self::forgetCache();
        return UtcDeadlines::around(static fn (): int => match ($task) {
            'schedules' => Queuety::scheduler()->tick(),
            'deadlines' => Queuety::workflow_manager()->check_deadlines(),
        });
    }

    /** Returns false if there is no such row. */
    public static function jobRow(int $id): array|false
    {
        $select = Queuety::connection()->pdo()->prepare('SELECT * FROM ' . self::jobsTable() . ' WHERE id = :id');
        $select->execute(['id' => $id]);
        return $select->fetch();
    }

    /** The plugin's value for a running job. It could read neither a serialized payload nor an odd priority by itself. */
    public static function job(array $row, Attempt $attempt): Job
    {
        return Job::from_row([
            'status' => 'processing',
            'payload' => json_encode($attempt->payload, JSON_PRESERVE_ZERO_FRACTION),
            'priority' => min(max((int) $row['priority'], Priority::Low->value), Priority::Urgent->value),
        ] + $row);
    }

    public static function jobsTable(): string
    {
        return '`' . str_replace('`', '``', Queuety::connection()->table(Config::table_jobs())) . '`';
    }

    /** A workflow's state is cached per process, and its last step may have run in another. */
    private static function forgetCache(): void
    {
        $cache = Queuety::cache();
        if (str_starts_with($cache::class, 'Queuety\Cache\\')) {
            $cache->flush(); // a site's own cache is left alone: it may be shared, and then needs no flush
        }
    }
}
