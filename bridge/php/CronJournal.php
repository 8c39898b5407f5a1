<?php

declare(strict_types=1);

namespace QueuetyWorker;

/**
 * Rows beside the option cron, so that a dump has both. Each step is one statement, and the unique name decides a race.
 * A numbered row has the changes of one write. A claim's row has the events that it has taken, and its name says how
 * many of them have started. internal/cron reads these names too.
 */
final class CronJournal
{
    private const CHANGES = 'queuety_worker_cron_changes_';
    private const CLAIM = 'queuety_worker_cron_claim_';
    private const LAST_NUMBER = 999_999_999_999;
    /** The changes of a write are kept for so long, unless so many have followed. */
    private const KEPT_SECONDS = 3600;
    private const MOST_KEPT = 5000;
    private const WRITES_PER_PRUNING = 32;
    /**
     * Inside a plugin's transaction it reads past the snapshot, and takes the option's lock before any other, so that
     * two cannot deadlock. Elsewhere the lock ends with the statement.
     */
    public const LATEST = 'FOR UPDATE';

    /** @return array<int, array> the changes of each write after that one, by its number */
    public static function after(int $number, string $lock = ''): array
    {
        $writes = [];
        foreach (self::rows(self::changesName($number + 1), self::changesName(self::LAST_NUMBER), $lock) as $row) {
            $writes[(int) substr($row->option_name, strlen(self::CHANGES))] = self::decode($row->option_value);
        }
        return $writes;
    }

    /** Returns false if the number is taken. The events are the claim's from then on. */
    public static function add(int $number, array $changes, int $claim = 0, array $events = []): bool
    {
        $rows = [self::changesName($number), self::encode($changes)];
        $events && array_push($rows, self::claimName($claim, 0), self::encode($events));
        $values = implode(', ', array_fill(0, count($rows) / 2, "(%s, %s, 'no')"));
        return self::attempt("INSERT INTO {options} (option_name, option_value, autoload) VALUES $values", ...$rows);
    }

    /** @return ?array{claim: int, started: int, events: list<array>} with the events that have not started */
    public static function held(int $claim): ?array
    {
        $row = self::rows(self::claimName($claim, 0), self::claimName($claim, 999))[0] ?? null;
        $started = (int) substr($row->option_name ?? '', -3);
        $events = $row ? array_slice(self::decode($row->option_value), $started) : [];
        return $events ? compact('claim', 'started', 'events') : null;
    }

    /** Notes that the first of them starts. Returns false if they have been given back. */
    public static function start(array $held): bool
    {
        $name = self::claimName($held['claim'], $held['started']);
        $next = self::claimName($held['claim'], $held['started'] + 1);
        return (bool) (count($held['events']) === 1
            ? self::query('DELETE FROM {options} WHERE option_name = %s', $name)
            : self::query('UPDATE {options} SET option_name = %s WHERE option_name = %s', $next, $name));
    }

    /** Makes a write of the claim's row. Returns false if the number is taken, or another event has started. */
    public static function giveBack(array $held, int $number, array $changes): bool
    {
        return self::attempt(
            'UPDATE {options} SET option_name = %s, option_value = %s WHERE option_name = %s',
            self::changesName($number),
            self::encode($changes),
            self::claimName($held['claim'], $held['started']),
        );
    }

    /** @return list<int> those that hold events */
    public static function claims(): array
    {
        $token = static fn (object $row): int => (int) substr($row->option_name, strlen(self::CLAIM), -4);
        return array_map($token, self::rows(self::claimName(0, 0), self::claimName(PHP_INT_MAX, 999)));
    }

    /** The option must have the write of that number. */
    public static function prune(int $number): void
    {
        $number % self::WRITES_PER_PRUNING === 0 && self::attempt(
            'DELETE FROM {options} WHERE option_name BETWEEN %s AND %s
                AND (option_name < %s OR SUBSTRING(option_value, 12, 10) < %s)',
            self::changesName(0),
            self::changesName($number - 1),
            self::changesName(max($number - self::MOST_KEPT, 0)),
            (string) (time() - self::KEPT_SECONDS),
        );
    }

    public static function erase(): void
    {
        $names = [self::changesName(0), self::changesName(self::LAST_NUMBER)];
        self::query('DELETE FROM {options} WHERE option_name BETWEEN %s AND %s', ...$names);
    }

    /** Returns the number of rows, which $wpdb then has. */
    public static function query(string $statement, string ...$values): int
    {
        global $wpdb;
        $count = $wpdb->query($wpdb->prepare(str_replace('{options}', $wpdb->options, $statement), $values));
        return $count === false ? throw self::refusal() : (int) $count;
    }

    public static function refusal(): \RuntimeException
    {
        return new \RuntimeException("The database refused WP-Cron's schedule: {$GLOBALS['wpdb']->last_error}");
    }

    /** For a statement that may lose a race. */
    private static function attempt(string $statement, string ...$values): bool
    {
        global $wpdb;
        $suppressed = $wpdb->suppress_errors();
        try {
            return self::query($statement, ...$values) > 0;
        } catch (\RuntimeException) {
            return false;
        } finally {
            $wpdb->suppress_errors($suppressed);
        }
    }

    private static function rows(string $first, string $last, string $lock = ''): array
    {
        $select = 'SELECT option_name, option_value FROM {options} WHERE option_name BETWEEN %s AND %s';
        return self::query("$select ORDER BY option_name $lock", $first, $last) ? $GLOBALS['wpdb']->last_result : [];
    }

    /** The time comes first, where prune() finds it. */
    private static function encode(array $list): string
    {
        return serialize([time(), $list]);
    }

    private static function decode(string $stored): array
    {
        return unserialize($stored)[1] ?? [];
    }

    private static function changesName(int $number): string
    {
        return sprintf('%s%012d', self::CHANGES, $number);
    }

    private static function claimName(int $claim, int $started): string
    {
        return sprintf('%s%019d_%03d', self::CLAIM, $claim, $started);
    }
}
