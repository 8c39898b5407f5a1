<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Connection;
use Queuety\Queuety;

/** Keeps what one job does to WordPress's database connections, or to the plugin's, from the next job. */
final class Connections
{
    /** Harmless, and refused inside a transaction by both MySQL and MariaDB. */
    private const PROBE = 'SET TRANSACTION READ WRITE';
    private const IN_TRANSACTION = 1568;
    private const RESET = 'SET autocommit = 1, @queuety_worker_locks = RELEASE_ALL_LOCKS()';

    /** Set once a connection is lost or in an unknown state. */
    public bool $areBroken = false;
    private array $totals;
    /** @var array<int, int> the packets that each connection had sent when it was last released */
    private array $sent = [];

    public function __construct(private readonly bool $hasPlugin)
    {
        $this->totals = self::totals();
    }

    /** Releases what a job holds, and returns whether that included a transaction. An unused one costs no query. */
    public function release(): bool
    {
        if (($totals = self::totals()) === $this->totals) {
            return false;
        }
        // A child that the job has forked closes them all as it ends.
        $before = $totals['children'] === $this->totals['children'] ? $this->sent : [];
        $wasOpen = false;
        $open = $this->open();
        foreach (array_diff_assoc(self::sent($open), $before) as $id => $_) {
            $error = self::errorOf($open[$id], self::PROBE);
            $wasOpen = $wasOpen || $error === self::IN_TRANSACTION;
            $this->areBroken = $this->areBroken || $error !== 0;
            // The rollback comes first, since the other two commit.
            foreach ([...($error ? ['ROLLBACK'] : []), self::RESET, 'UNLOCK TABLES'] as $statement) {
                self::errorOf($open[$id], $statement);
            }
        }
        $this->areBroken = $this->areBroken || self::ofWordPress() === [];
        [$this->totals, $this->sent] = [self::totals(), self::sent($open)];
        return $wasOpen;
    }

    public function areAlive(): bool
    {
        return array_filter($this->open(), self::isLost(...)) === [];
    }

    /** For the shutdown work, after a job that has lost a connection or was stopped inside a query. */
    public function replaceLost(): void
    {
        global $wpdb;
        $lost = array_filter($this->open(), self::isLost(...));
        if (array_diff_key($lost, self::ofWordPress()) !== []) {
            self::pluginSlot()->setValue(Queuety::connection(), null);
        }
        if (self::ofWordPress() === [] || array_intersect_key($lost, self::ofWordPress()) !== []) {
            self::connectsOnDemand() ? self::closeWordPress() : @$wpdb->db_connect(false);
        }
    }

    /** Returns whether no other of mysqli or PDO is left open. PHP's own count of them goes below zero. */
    public function close(): bool
    {
        self::closeWordPress();
        $this->hasPlugin && self::pluginSlot()->setValue(Queuety::connection(), null);
        $count = mysqli_get_client_stats();
        $closed = $count['explicit_close'] + $count['implicit_close'] + $count['disconnect_close'];
        return $count['connect_success'] <= $closed;
    }

    /** HyperDB and LudicrousDB keep several connections, and open each when a query needs it. */
    public static function connectsOnDemand(): bool
    {
        return property_exists($GLOBALS['wpdb'], 'dbhs') && method_exists($GLOBALS['wpdb'], 'disconnect');
    }

    private static function closeWordPress(): void
    {
        global $wpdb;
        try {
            $wpdb->flush();
            self::connectsOnDemand()
                ? array_map($wpdb->disconnect(...), array_keys($wpdb->dbhs ?? []))
                : $wpdb->close();
        } catch (\Error) {
            return; // it was closed behind WordPress's back
        }
    }

    /** @return array<int, \mysqli|\PDO> by the id of the object */
    private function open(): array
    {
        $pdo = $this->hasPlugin ? self::pluginSlot()->getValue(Queuety::connection()) : null;
        return self::ofWordPress() + ($pdo ? [spl_object_id($pdo) => $pdo] : []);
    }

    /** @return array<int, \mysqli> */
    private static function ofWordPress(): array
    {
        global $wpdb;
        $handles = (self::connectsOnDemand() ? $wpdb->dbhs : null) ?: [$wpdb->dbh];
        $handles = array_filter($handles, static fn (mixed $handle): bool => $handle instanceof \mysqli);
        return array_combine(array_map(spl_object_id(...), $handles), $handles);
    }

    private static function pluginSlot(): \ReflectionProperty
    {
        return new \ReflectionProperty(Connection::class, 'pdo');
    }

    /** @return array<int, int> The plugin's connection hides its statistics, so it gets what is left of the total. */
    private static function sent(array $open): array
    {
        $left = (int) mysqli_get_client_stats()['packets_sent'];
        return array_map(static function (\mysqli|\PDO $connection) use (&$left): int {
            try {
                $own = $connection instanceof \PDO ? $left : (int) $connection->get_connection_stats()['packets_sent'];
            } catch (\Error) {
                return -1; // closed behind WordPress's back
            }
            $left -= $own;
            return $own;
        }, $open);
    }

    /** Reading statistics is the costliest part of a quick job, so these alone show that it used no connection. */
    private static function totals(): array
    {
        // Without getrusage(), any job may have had a child.
        $children = Host::call('getrusage', 1)['ru_minflt'] ?? hrtime(true);
        return ['packets' => mysqli_get_client_stats()['packets_sent'], 'children' => $children];
    }

    private static function isLost(\mysqli|\PDO $connection): bool
    {
        return self::errorOf($connection, 'DO 1') !== 0;
    }

    /** Runs a statement past WordPress's hooks, and returns the number of its error, or 0. */
    private static function errorOf(\mysqli|\PDO $connection, string $statement): int
    {
        try {
            if ($connection instanceof \PDO) {
                @$connection->exec($statement);
                return 0;
            }
            return @$connection->query($statement) ? 0 : ($connection->errno ?: -1);
        } catch (\Throwable $error) {
            return (int) ($error->errorInfo[1] ?? $error->getCode()) ?: -1;
        }
    }
}
