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
        PluginCache::forget();
        Heartbeat::init($attempt->id, Queuety::connection());
        ExecutionContext::enter($attempt->id, null, null, $attempt->payload);
        try {
            return $work();
        } finally {
            ExecutionContext::clear();
            Heartbeat::clear();
        }
    }

    /** Runs a workflow step or a state machine's action. The plugin writes the outcome; a failure also sets the error. */
    public static function process(Attempt $attempt): void
    {
        PluginCache::forget();
        $row = self::jobRow($attempt->id);
        if (($row['status'] ?? null) !== 'processing') {
            return;
        }
        // The plugin's timeout is an alarm, which only cuts a sleep short unless signals are asynchronous.
        $wasAsync = function_exists('pcntl_async_signals') ? pcntl_async_signals(true) : null;
        $process = static fn (): mixed => Queuety::worker()->process_job(self::job($row, $attempt));
        try {
            Queuety::registry()->is_job_class($attempt->handler) ? (new Locks($attempt))->around($process) : $process();
        } finally {
            if ($wasAsync !== null) {
                pcntl_async_signals($wasAsync);
            }
        }
        // The plugin catches what a step throws, so only the row tells.
        $row = self::jobRow($attempt->id, 'status, error_message');
        if (in_array($row['status'] ?? null, ['pending', 'buried'], true)) {
            $attempt->error = new \RuntimeException($row['error_message'] ?? 'The plugin will retry the job.');
        }
    }

    /** Runs one of the periodic tasks and returns its count. */
    public static function upkeep(string $task): int
    {
        PluginCache::forget();
        return UtcDeadlines::around(static fn (): int => match ($task) {
            'schedules' => Queuety::scheduler()->tick(),
            'deadlines' => Queuety::workflow_manager()->check_deadlines(),
        });
    }

    /** Returns false if there is no such row. */
    public static function jobRow(int $id, string $columns = '*'): array|false
    {
        $jobs = self::table(Config::table_jobs());
        $select = Queuety::connection()->pdo()->prepare("SELECT $columns FROM $jobs WHERE id = :id");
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

    /** One of the plugin's tables, quoted. */
    public static function table(string $name): string
    {
        return '`' . str_replace('`', '``', Queuety::connection()->table($name)) . '`';
    }
}
