<?php

declare(strict_types=1);

namespace QueuetyWorker;

/**
 * WordPress reads the option cron from a cache and writes it back whole, so the last writer undoes the others.
 * Here its functions work on the row itself, under the row's lock.
 */
final class CronOption
{
    /**
     * A request's stale write brings back the events taken since its read. So the takes are numbered in an option of
     * this name, and the schedule carries the last number in an event of this name, where such a write sets it back.
     */
    private const TAKEN = 'queuety_worker_cron_taken';
    private const NEVER = 4102444800;
    private const MOST_REMEMBERED = 500;

    private static ?bool $isReplaced = null;
    private static int $locks = 0;
    private static bool $ownsTransaction = false;

    /** Whether a plugin keeps the events elsewhere. */
    public static function isReplaced(): bool
    {
        return self::$isReplaced ??= apply_filters('pre_get_ready_cron_jobs', null) !== null
            || apply_filters('pre_option_cron', false, 'cron', false) !== false;
    }

    /** Runs $work with the option read from its row. */
    public static function fresh(\Closure $work): mixed
    {
        $read = static fn (): array => self::read('cron');
        self::isReplaced() || add_filter('pre_option_cron', $read);
        try {
            return $work();
        } finally {
            remove_filter('pre_option_cron', $read);
        }
    }

    /** Runs $work while nobody else can write the option. It is all or nothing, and WordPress updates its cache. */
    public static function locked(\Closure $work): mixed
    {
        self::lock();
        try {
            ObjectCache::emptyMemory(); // a replacement may have cached its events
            $result = self::fresh($work);
        } catch (\Throwable $error) {
            self::$locks = 0;
            self::query('ROLLBACK');
            wp_cache_delete('alloptions', 'options');
            throw $error;
        }
        self::unlock();
        return $result;
    }

    /** Hooks that WordPress would run in turn run side by side here, so each write applies only what it changed. */
    public static function mergeWrites(): void
    {
        if (!self::isReplaced()) {
            self::$locks = 0;
            add_filter('pre_update_option_cron', [self::class, 'beforeWrite'], PHP_INT_MAX, 2);
            add_action('update_option_cron', [self::class, 'unlock'], PHP_INT_MIN, 0);
        }
    }

    public static function beforeWrite(mixed $new, mixed $old): mixed
    {
        global $wpdb;
        self::lock();
        $stored = self::read('cron');
        if (is_array($new) && is_array($old) && $new !== $old && $stored) {
            $new = self::merge($stored, $old, $new, 2);
            uksort($new, static fn (int|string $a, int|string $b): int => strnatcasecmp("$a", "$b"));
        }
        $value = serialize($new);
        $isRefused = $wpdb->strip_invalid_text_for_column($wpdb->options, 'option_value', $value) !== $value;
        if ($old === false || $isRefused || in_array($value, [serialize($old), serialize($stored)], true)) {
            self::unlock(); // no update follows
        }
        return $new;
    }

    public static function unlock(): void
    {
        if (self::$locks > 0 && --self::$locks === 0 && self::$ownsTransaction) {
            self::query('COMMIT');
        }
    }

    /** Returns those of the events, by id, that have been taken although the stored schedule does not know it. */
    public static function revived(array $events): array
    {
        $seen = current(self::read('cron')[self::NEVER][self::TAKEN] ?? [])['number'] ?? 0;
        $isUnseen = static fn (int $number): bool => $number > $seen;
        $unseen = array_filter(self::read(self::TAKEN), $isUnseen, ARRAY_FILTER_USE_KEY);
        return self::isReplaced() ? [] : array_intersect_key($events, array_flip($unseen));
    }

    /** Also removes the revived events, in one write, since a long request can bring back hundreds again and again. */
    public static function noteTaken(string $id, array $revived): void
    {
        global $wpdb;
        if (self::isReplaced()) {
            return;
        }
        $taken = array_slice(self::read(self::TAKEN), -self::MOST_REMEMBERED, preserve_keys: true);
        $number = array_key_last($taken) + 1;
        self::query($wpdb->prepare(
            "INSERT INTO $wpdb->options (option_name, option_value, autoload) VALUES (%s, %s, 'no')
                ON DUPLICATE KEY UPDATE option_value = VALUES(option_value)",
            self::TAKEN,
            serialize($taken + [$number => $id]),
        ));
        $crons = _get_cron_array();
        foreach ($revived as ['at' => $at, 'hook' => $hook, 'key' => $key]) {
            unset($crons[$at][$hook][$key]);
        }
        $crons = array_filter(array_map(array_filter(...), $crons));
        $entry = ['schedule' => false, 'args' => [], 'number' => $number];
        $crons[self::NEVER][self::TAKEN] = [md5(serialize([])) => $entry];
        _set_cron_array($crons) || throw new \RuntimeException('The option cron cannot be saved.');
    }

    /** Removes what noteTaken() has stored. */
    public static function forgetTaken(): bool
    {
        return wp_unschedule_hook(self::TAKEN) !== false && delete_option(self::TAKEN);
    }

    /** Does to $stored what made $new of $old. Events lie under their time, their hook and their key. */
    private static function merge(array $stored, array $old, array $new, int $depth): array
    {
        foreach (array_keys($old + $new) as $key) {
            [$was, $is] = [$old[$key] ?? [], $new[$key] ?? []];
            if ($was !== $is) {
                $hasParts = $depth > 0 && is_array($was) && is_array($is);
                $stored[$key] = $hasParts ? self::merge($stored[$key] ?? [], $was, $is, $depth - 1) : $is;
            }
        }
        return array_filter($stored);
    }

    private static function lock(): void
    {
        global $wpdb;
        if (self::$locks++ > 0) {
            return;
        }
        // This is refused inside a transaction, which a new one would commit.
        $suppressed = $wpdb->suppress_errors();
        self::$ownsTransaction = $wpdb->query('SET TRANSACTION READ WRITE') !== false;
        $wpdb->suppress_errors($suppressed);
        self::$ownsTransaction && self::query('START TRANSACTION');
        self::read('cron');
    }

    private static function read(string $option): array
    {
        global $wpdb;
        $lock = self::$locks > 0 ? ' FOR UPDATE' : '';
        self::query("SELECT option_value FROM $wpdb->options WHERE option_name = '$option'$lock");
        $value = maybe_unserialize($wpdb->last_result[0]->option_value ?? '');
        return is_array($value) ? $value : [];
    }

    private static function query(string $statement): void
    {
        global $wpdb;
        if ($wpdb->query($statement) === false) {
            throw new \RuntimeException("The database refused WP-Cron's schedule: $wpdb->last_error");
        }
    }
}
