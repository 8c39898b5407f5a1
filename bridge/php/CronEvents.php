<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Finds the events in a schedule, and does to one what wp-cron.php does before it fires it. */
final class CronEvents
{
    /** @return array<int, array> by the id that internal/cron gives them too. What is no event is stepped over. */
    public static function due(mixed $schedule): array
    {
        [$events, $now] = [[], time()];
        $parts = static fn (mixed $whole): array => is_array($whole) ? array_filter($whole, is_array(...)) : [];
        foreach ($parts($schedule) as $at => $hooks) {
            foreach (is_numeric($at) && (int) $at <= $now ? $parts($hooks) : [] as $hook => $entries) {
                foreach ($parts($entries) as $key => $entry) {
                    if ($hook !== '' && (array_key_exists('args', $entry) || array_key_exists('schedule', $entry))) {
                        $id = hexdec(substr(hash('fnv1a64', "$at $hook $key"), -13));
                        $events[$id] = ['id' => $id, 'at' => $at, 'hook' => "$hook", 'key' => $key]
                            + $entry + ['schedule' => false, 'args' => null];
                    }
                }
            }
        }
        return $events;
    }

    /** Reschedules and unschedules it. As under wp-cron.php, it is to be fired whatever comes of that. */
    public static function advance(array $event): void
    {
        ['at' => $at, 'hook' => $hook, 'key' => $key, 'args' => $args] = $event;
        self::reschedule($event);
        $error = $at > 0 ? self::errorOf(static fn (): mixed => wp_unschedule_event($at, $hook, $args, true)) : null;
        if ($error) {
            self::complain('unschedule', $error, $event);
        } elseif ($event['schedule'] && $at > 0 && has_filter('pre_unschedule_event') && !CronOption::isReplaced()) {
            // A plugin that has just taken over the series, as Queuety's replace_wp_cron() does, has ended it instead.
            $isLeft = $key === md5(serialize($args)) && CronChanges::has(_get_cron_array(), [$at, $hook, $key]);
            $isLeft && self::reschedule($event);
        }
    }

    private static function reschedule(array $event): void
    {
        ['at' => $at, 'hook' => $hook, 'args' => $args, 'schedule' => $recurrence] = $event;
        if (!$recurrence) {
            return;
        }
        $now = time();
        // An interval below a second would have it fired without end. wp-cron.php comes by once a minute at most.
        $defer = static function (mixed $next) use ($hook, $now): mixed {
            if (is_object($next) && $next->hook === $hook && (int) $next->timestamp <= $now) {
                $next->timestamp = $now + MINUTE_IN_SECONDS;
            }
            return $next;
        };
        add_filter('schedule_event', $defer, PHP_INT_MAX);
        $error = self::errorOf(
            static fn (): mixed => wp_reschedule_event(max($at, 1), $recurrence, $hook, $args, true),
        );
        remove_filter('schedule_event', $defer, PHP_INT_MAX);
        $error && self::complain('reschedule', $error, $event);
    }

    private static function errorOf(\Closure $step): ?\WP_Error
    {
        try {
            $result = $step();
        } catch (\Throwable $thrown) {
            return new \WP_Error('exception', $thrown->getMessage());
        }
        $isDrafted = is_wp_error($result) && $result->get_error_code() === 'could_not_set' && !CronOption::isReplaced();
        return is_wp_error($result) && !$isDrafted ? $result : null;
    }

    private static function complain(string $step, \WP_Error $error, array $event): void
    {
        Host::call('error_log', "WordPress could not $step the event {$event['hook']}: {$error->get_error_message()}");
        $entry = array_diff_key($event, array_flip(['id', 'at', 'hook', 'key']));
        do_action("cron_{$step}_event_error", $error, $event['hook'], $entry);
    }
}
