<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Has WordPress's own functions read and write the option cron through CronSchedule. */
final class CronOption
{
    /** A group of the object cache that stays in memory, and so is emptied before each job. */
    private const GROUP = 'queuety_worker_cron';

    private static ?bool $isReplaced = null;
    /** That of the process's own site, once its writes are merged. */
    private static ?string $table = null;
    /** The old and the new value, while WordPress is about to write. */
    private static ?array $update = null;
    /** Takes the option's place while it is set. */
    private static ?array $draft = null;

    /** Whether a plugin keeps the events elsewhere. */
    public static function isReplaced(): bool
    {
        return self::$isReplaced ??= apply_filters('pre_get_ready_cron_jobs', null) !== null
            || apply_filters('pre_option_cron', false, 'cron', false) !== false;
    }

    /** From here on, a write applies only what it has changed. A job's does so only where workers keep the schedule. */
    public static function mergeWrites(): void
    {
        $isWanted = Boot::isForCron() || str_contains(wp_load_alloptions()['cron'] ?? '', CronSchedule::MARK);
        if (!$isWanted || self::isReplaced()) {
            return;
        }
        self::$table = $GLOBALS['wpdb']->options;
        wp_cache_add_non_persistent_groups([self::GROUP]);
        add_filter('pre_option_cron', self::read(...), PHP_INT_MAX);
        add_filter('pre_update_option_cron', self::beforeUpdate(...), PHP_INT_MAX, 2);
        add_action('update_option', self::noteUpdate(...), PHP_INT_MAX, 3);
        add_filter('query', self::write(...), PHP_INT_MAX);
        add_action('update_option_cron', self::uncache(...), PHP_INT_MIN, 0);
        add_action('add_option_cron', self::reread(...), PHP_INT_MIN, 0);
    }

    /** Returns what $work makes of the schedule. Nothing is written, so WordPress reports could_not_set. */
    public static function draft(array $schedule, \Closure $work): array
    {
        self::$draft = $schedule;
        try {
            $work();
            return self::$draft;
        } finally {
            self::$draft = null;
        }
    }

    /** As in any request, the schedule is otherwise read once, and again after each write. */
    public static function reread(): void
    {
        wp_cache_delete('schedule', self::GROUP);
    }

    public static function uncache(): void
    {
        self::reread();
        wp_cache_delete('alloptions', 'options');
        wp_cache_delete('cron', 'options');
    }

    private static function read(mixed $other): mixed
    {
        if ($other !== false || $GLOBALS['wpdb']->options !== self::$table) {
            return $other;
        }
        $schedule = self::$draft ?? wp_cache_get('schedule', self::GROUP);
        if (!$schedule && ($schedule = CronSchedule::read()?->events)) {
            $schedule = apply_filters('option_cron', $schedule, 'cron');
            wp_cache_set('schedule', $schedule, self::GROUP);
        }
        return $schedule ?: false;
    }

    private static function beforeUpdate(mixed $new, mixed $old): mixed
    {
        if (self::$draft === null || $GLOBALS['wpdb']->options !== self::$table) {
            return $new;
        }
        self::$draft = is_array($new) ? $new : self::$draft;
        return $old;
    }

    private static function noteUpdate(mixed $option, mixed $old, mixed $new): void
    {
        $isOurs = $option === 'cron' && $GLOBALS['wpdb']->options === self::$table;
        self::$update = $isOurs && is_array($old) && is_array($new) ? [$old, $new] : null;
    }

    /** Takes the place of WordPress's UPDATE. No filter before that can do so and have update_option() return true. */
    private static function write(mixed $query): mixed
    {
        $isUpdate = self::$update && str_starts_with("$query", 'UPDATE');
        if (!$isUpdate || !str_ends_with($query, "`option_name` = 'cron'")) {
            return $query;
        }
        [$changes, self::$update] = [CronChanges::between(...self::$update), null];
        try {
            $schedule = CronSchedule::read(CronJournal::LATEST);
            $schedule?->commit(static fn (int $number): bool => CronJournal::add($number, $changes));
            return $schedule ? 'SELECT 1' : $query;
        } catch (\RuntimeException $refusal) {
            Host::call('error_log', $refusal->getMessage());
            return '';
        }
    }
}
