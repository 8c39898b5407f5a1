<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Does for one event what wp-cron.php does for all. */
final class Cron
{
    /** So many events fit into a reply. */
    private const MOST_LISTED = 2000;

    /** Set while an event's callbacks run, which may well end with exit(). */
    public static bool $isFiring = false;

    /** @return array{hooks: list<array<string, string>>, table: string} */
    public static function due(): array
    {
        $hooks = [];
        $events = self::events();
        // Any take removes all the revived ones.
        $events = array_diff_key($events, CronOption::revived($events)) ?: array_slice($events, 0, 1);
        foreach (array_slice($events, 0, self::MOST_LISTED) as $id => $event) {
            $hooks[] = ['id' => $id, 'name' => $event['hook'], 'group' => explode('@', $id)[0]];
        }
        return ['hooks' => $hooks] + self::where();
    }

    /** @return array{table: string} */
    public static function where(): array
    {
        return ['table' => CronOption::isReplaced() ? '' : $GLOBALS['wpdb']->options];
    }

    public static function uninstall(): bool
    {
        return CronOption::locked(CronOption::forgetTaken(...));
    }

    /** @param list<string> $except hooks */
    public static function overdue(int $seconds, array $except): int
    {
        $isLate = static fn (array $event): bool => $event['at'] < time() - $seconds;
        return count(array_diff(array_column(array_filter(self::events(), $isLate), 'hook'), $except));
    }

    /** @return array{fired: bool, unheard?: bool} */
    public static function run(string $id, bool $leaveOut): array
    {
        CronOption::mergeWrites();
        $event = CronLock::hold() ? CronOption::locked(static fn (): ?array => self::take($id)) : null;
        if ($event === null || $leaveOut) {
            return ['fired' => false];
        }
        $unheard = !has_action($event['hook']);
        self::$isFiring = true;
        try {
            do_action_ref_array($event['hook'], $event['args']);
        } finally {
            self::$isFiring = false;
        }
        return ['fired' => true, 'unheard' => $unheard];
    }

    /** Returns null if someone else has taken it. */
    private static function take(string $id): ?array
    {
        $events = self::events();
        $revived = CronOption::revived($events);
        foreach ($revived as ['at' => $at, 'hook' => $hook, 'args' => $args, 'schedule' => $schedule]) {
            $schedule && wp_reschedule_event($at, $schedule, $hook, $args); // the stale write has undone that too
        }
        $event = isset($revived[$id]) ? null : $events[$id] ?? null;
        $event && self::advance($event);
        if ($event || $revived) {
            CronOption::noteTaken($event ? $id : '', $revived);
        }
        return $event;
    }

    private static function advance(array $event): void
    {
        ['at' => $at, 'hook' => $hook, 'args' => $args, 'schedule' => $schedule] = $event;
        $entry = array_diff_key($event, ['at' => 1, 'hook' => 1, 'key' => 1]);
        if ($schedule && is_wp_error($error = wp_reschedule_event($at, $schedule, $hook, $args, true))) {
            Host::call('error_log', "The event $hook cannot be rescheduled: {$error->get_error_message()}");
            do_action('cron_reschedule_event_error', $error, $hook, $entry);
        }
        if (is_wp_error($error = wp_unschedule_event($at, $hook, $args, true))) {
            do_action('cron_unschedule_event_error', $error, $hook, $entry);
            throw new \RuntimeException("Not run, since it cannot be unscheduled: {$error->get_error_message()}");
        }
    }

    /** @return array<string, array<string, mixed>> those that are due, by id */
    private static function events(): array
    {
        $events = [];
        foreach (CronOption::fresh(wp_get_ready_cron_jobs(...)) as $at => $hooks) {
            foreach ($hooks as $hook => $entries) {
                foreach ($entries as $key => $entry) {
                    $id = substr(md5("$hook $key"), 0, 16) . "@$at";
                    $events[$id] = ['at' => $at, 'hook' => "$hook", 'key' => $key] + $entry + ['schedule' => false];
                }
            }
        }
        return $events;
    }
}
