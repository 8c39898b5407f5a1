<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** What internal/cron asks of a site. It does for one event what wp-cron.php does for all. */
final class Cron
{
    /** So many events fit into a reply. */
    private const MOST_LISTED = 2000;

    /** Set while an event's callbacks run, which may well end with exit(). */
    public static bool $isFiring = false;

    /** @return array{table: string, options: string} The first is empty if a plugin keeps the events. */
    public static function where(): array
    {
        $options = $GLOBALS['wpdb']->options;
        return ['table' => CronOption::isReplaced() ? '' : $options, 'options' => $options];
    }

    /** @return list<array{id: int, at: int, hook: string}> */
    public static function due(): array
    {
        $brief = static fn (array $event): array
            => ['id' => $event['id'], 'at' => (int) $event['at'], 'hook' => $event['hook']];
        return array_map($brief, array_slice(self::events(), 0, self::MOST_LISTED));
    }

    /** @param list<string> $except hooks */
    public static function overdue(int $seconds, array $except): int
    {
        $isLate = static fn (array $event): bool => $event['at'] < time() - $seconds;
        return count(array_diff(array_column(array_filter(self::events(), $isLate), 'hook'), $except));
    }

    /**
     * Fires the first of a claim's events.
     *
     * @param list<int> $ids those that have not started
     * @return array{fired?: bool, unheard?: bool, busy?: bool}
     */
    public static function run(int $claim, array $ids, bool $leaveOut): array
    {
        $held = CronOption::isReplaced() ? null : CronJournal::held($claim);
        if (!$held && !CronLock::hold()) {
            return ['busy' => true];
        }
        $event = CronOption::isReplaced()
            ? self::takeFromReplacement($ids[0])
            : CronClaim::start($held ?? CronClaim::take($claim, $ids), $ids[0]);
        return $event && !$leaveOut ? self::fire($event['hook'], $event['args']) : ['fired' => false];
    }

    /** The arguments are those of the history, in base64. */
    public static function retry(string $hook, string $arguments): array
    {
        return self::fire($hook, unserialize(base64_decode($arguments)));
    }

    public static function hold(): bool
    {
        return CronLock::hold();
    }

    public static function release(int $claim): void
    {
        CronClaim::release($claim);
    }

    /** Does again what a stale write has undone. */
    public static function repair(): void
    {
        CronSchedule::read()?->save();
    }

    /** Leaves the schedule whole, and nothing of ours in it or beside it. */
    public static function uninstall(): bool
    {
        array_map(CronClaim::release(...), CronJournal::claims());
        CronSchedule::read()?->saveUnmarked();
        CronJournal::erase();
        delete_option(CronSchedule::MARK); // as an earlier release has left it
        return true;
    }

    private static function fire(string $hook, mixed $arguments): array
    {
        Run::begin($hook, serialize($arguments));
        $unheard = !has_action($hook);
        self::$isFiring = true;
        try {
            do_action_ref_array($hook, $arguments);
        } finally {
            self::$isFiring = false;
        }
        Run::returned();
        return ['fired' => true, 'unheard' => $unheard];
    }

    /** Only workers know this lock. It is released with the job's others, if not here. */
    private static function takeFromReplacement(int $id): ?array
    {
        global $wpdb;
        $lock = md5("queuety-worker cron $wpdb->dbname $wpdb->options");
        $wpdb->query("SELECT GET_LOCK('$lock', 60)");
        ObjectCache::emptyMemory(); // it may have cached its events
        $event = self::events()[$id] ?? null;
        $event && CronEvents::advance($event);
        $wpdb->query("SELECT RELEASE_LOCK('$lock')");
        return $event;
    }

    private static function events(): array
    {
        return CronEvents::due(CronOption::isReplaced() ? wp_get_ready_cron_jobs() : CronSchedule::read()?->events);
    }
}
