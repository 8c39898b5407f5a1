<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Takes a claim's events out of the schedule in one write, which costs as much for one as for hundreds. */
final class CronClaim
{
    /** The seconds after which the rest are left to another write. WordPress sorts the schedule for each that recurs. */
    private const LONGEST_TAKE = 0.15;

    /** Returns that event once it counts as started, or null if it was no longer due when the others were taken. */
    public static function start(?array $held, int $id): ?array
    {
        return $held && $held['events'][0]['id'] === $id && CronJournal::start($held) ? $held['events'][0] : null;
    }

    /** Puts back the events that have not started. One that recurs has its next instance, and so returns as single. */
    public static function release(int $claim): void
    {
        $schedule = CronSchedule::read();
        if (!$schedule) {
            _set_cron_array(_get_cron_array()); // which makes the option anew
            $schedule = CronSchedule::read() ?? throw CronJournal::refusal();
        }
        $asChange = static fn (array $event): array => [
            'path' => [$event['at'], $event['hook'], $event['key']],
            'value' => ['schedule' => false, 'args' => $event['args']],
            'goesFirst' => true,
        ];
        $schedule->commit(static function (int $number) use ($claim, $asChange): bool {
            $held = CronJournal::held($claim);
            $changes = array_map($asChange, array_reverse($held['events'] ?? []));
            return !$held || CronJournal::giveBack($held, $number, $changes);
        });
    }

    /** Returns what the claim then holds. It takes nothing if the first is no longer due. */
    public static function take(int $claim, array $ids): ?array
    {
        $schedule = CronSchedule::read();
        $due = CronEvents::due($schedule->events ?? []);
        if (!isset($due[$ids[0]])) {
            return null;
        }
        $paths = $events = [];
        $after = CronOption::draft($schedule->events, static function () use ($ids, $due, &$events, &$paths): void {
            $until = microtime(true) + self::LONGEST_TAKE;
            foreach ($ids as $id) {
                if (isset($due[$id]) && (!$events || microtime(true) < $until)) {
                    CronEvents::advance($events[] = $due[$id]);
                    $paths[] = [$due[$id]['at'], $due[$id]['hook'], $due[$id]['key']];
                }
            }
        });
        // WordPress leaves one that has no valid time or key, or that a filter says it has dealt with.
        foreach ($paths as $path) {
            CronChanges::set($after, $path, null);
        }
        $changes = CronChanges::between($schedule->events, $after);
        $schedule->commit(static function (int $number) use ($schedule, $claim, $changes, $events, $paths): bool {
            $isLeft = static fn (int $i): bool => CronChanges::has($schedule->events, $paths[$i]);
            $left = array_values(array_filter($events, $isLeft, ARRAY_FILTER_USE_KEY)); // by another claim of the hook
            return CronJournal::add($number, $changes, $claim, $left);
        });
        return CronJournal::held($claim);
    }
}
