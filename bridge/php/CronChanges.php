<?php

declare(strict_types=1);

namespace QueuetyWorker;

/**
 * What one write has changed in WP-Cron's schedule, in a form that can be done to another copy of it.
 * A change has a path (a time, a hook and a key) and the value that is to be there, or null.
 */
final class CronChanges
{
    private const DEPTH = 3;

    /** Returns the changes that make $new of $old. */
    public static function between(array $old, array $new): array
    {
        $changes = self::compare($old, $new, []);
        foreach ($changes as $i => $change) {
            if (count($change['path']) === self::DEPTH && !empty(((array) $change['value'])['schedule'])) {
                $changes[$i]['series'] = self::series($old, $change['path']);
            }
        }
        return $changes;
    }

    public static function apply(array &$schedule, array $changes): void
    {
        [$wasThere, $needsSorting] = [[], false];
        foreach ($changes as ['path' => $path, 'value' => $value]) {
            if ($value === null) {
                $wasThere[implode(' ', array_slice($path, 1))] = self::has($schedule, $path);
            }
        }
        // A recurring event is left out if someone else has ended its series, or has begun one too: both would last.
        $isWanted = static fn (array $change): bool => !isset($change['series'])
            || ($wasThere[implode(' ', array_slice($change['path'], 1))]
                ?? !array_diff(self::series($schedule, $change['path']), $change['series']));
        $changes = array_filter($changes, $isWanted);
        unset($isWanted); // its copy of the schedule
        foreach ($changes as $change) {
            $needsSorting = $needsSorting || ($change['value'] !== null && !isset($schedule[$change['path'][0]]));
            self::set($schedule, $change['path'], $change['value'], isset($change['goesFirst']));
        }
        $needsSorting && ksort($schedule, SORT_NATURAL | SORT_FLAG_CASE);
    }

    /** A copy from before the changes still has some of the events that they found there and removed. */
    public static function mayPrecede(array $schedule, array $changes): bool
    {
        $first = [];
        foreach ($changes as $change) {
            $first[implode(' ', $change['path'])] ??= $change;
        }
        $removed = array_filter($first, static fn (array $change): bool => $change['value'] === null);
        $isThere = static fn (array $change): bool => self::has($schedule, $change['path']);
        return !$removed || array_filter($removed, $isThere);
    }

    public static function has(mixed $schedule, array $path): bool
    {
        foreach ($path as $step) {
            $schedule = is_array($schedule) ? $schedule[$step] ?? null : null;
        }
        return $schedule !== null;
    }

    /** It also removes what that leaves empty, and overwrites what is in the way and is no array. */
    public static function set(array &$within, array $path, mixed $value, bool $goesFirst = false): void
    {
        $key = array_shift($path);
        if ($path) {
            $within[$key] = is_array($within[$key] ?? null) ? $within[$key] : [];
            self::set($within[$key], $path, $value, $goesFirst);
            $value = $within[$key] ?: null;
            unset($goesFirst);
        }
        if ($value === null) {
            unset($within[$key]);
        } elseif ($goesFirst ?? false) {
            $within = [$key => $value] + $within;
        } else {
            $within[$key] = $value;
        }
    }

    private static function compare(array $old, array $new, array $path): array
    {
        $changes = [];
        foreach ($new + $old as $key => $_) {
            [$was, $is] = [$old[$key] ?? null, $new[$key] ?? null];
            if ($was === $is) {
                continue;
            } elseif (count($path) + 1 < self::DEPTH && is_array($was ?? []) && is_array($is ?? [])) {
                array_push($changes, ...self::compare($was ?? [], $is ?? [], [...$path, $key]));
            } elseif (serialize($was) !== serialize($is)) { // equal objects are not identical
                $changes[] = ['path' => [...$path, $key], 'value' => $is];
            }
        }
        return $changes;
    }

    /** Returns the times of the events that have the path's hook and key. */
    private static function series(array $schedule, array $path): array
    {
        $times = [];
        foreach ($schedule as $at => $hooks) {
            if (is_array($hooks) && isset($hooks[$path[1]]) && self::has($hooks[$path[1]], [$path[2]])) {
                $times[] = $at;
            }
        }
        return $times;
    }
}
