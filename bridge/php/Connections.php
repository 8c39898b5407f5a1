<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Queuety;

/** Looks after the two database connections that handlers use: WordPress's and the plugin's. */
final class Connections
{
    /** Harmless, and refused inside a transaction by both MySQL and MariaDB. */
    private const PROBE = 'SET TRANSACTION READ WRITE';
    private const IN_TRANSACTION = 1568;

    /** Set once a connection is lost or in an unknown state. The plugin never reconnects, so the process must go. */
    public bool $broken = false;
    private array $traffic = [];

    public function __construct(private readonly bool $hasPlugin)
    {
    }

    /** Opens both for a forked process. Left to a job, a server with no connection to spare would cost it an attempt. */
    public function open(): void
    {
        global $wpdb;
        $refusal = 'a new PHP process cannot connect to the database: ';
        if (!$wpdb->db_connect(false)) {
            throw new Refusal($refusal . mysqli_connect_error());
        }
        try {
            if ($this->hasPlugin) {
                Queuety::connection()->pdo();
            }
        } catch (\Throwable $error) {
            throw new Refusal($refusal . $error->getMessage());
        }
        $this->traffic = self::traffic();
    }

    public function areAlive(): bool
    {
        global $wpdb;
        $alive = $this->onPlugin(self::PROBE) === 0 && $wpdb->check_connection(false);
        $this->traffic = self::traffic();
        return $alive;
    }

    /** Rolls back what a job left open, and returns whether there was any. An unused connection costs no query. */
    public function rollBack(): bool
    {
        global $wpdb;
        $this->broken = $this->broken || empty($wpdb->ready);
        if (self::totals() === ($this->traffic['totals'] ?? null)) {
            return false;
        }
        $traffic = self::traffic();
        $wasOpen = false;
        foreach (['wordpress' => $this->onWordPress(...), 'others' => $this->onPlugin(...)] as $name => $execute) {
            if ($traffic[$name] === ($this->traffic[$name] ?? null)) {
                continue;
            }
            $error = $execute(self::PROBE);
            $execute($error === self::IN_TRANSACTION ? 'ROLLBACK' : 'SET autocommit = 1');
            $execute('UNLOCK TABLES'); // after the rollback, since it commits
            $wasOpen = $wasOpen || $error === self::IN_TRANSACTION;
            $this->broken = $this->broken || $error !== 0;
        }
        $this->traffic = self::traffic();
        return $wasOpen;
    }

    /** Each value changes when such a connection is used, and when a child ends: a forked one closes both as it does. */
    private static function traffic(): array
    {
        global $wpdb;
        try {
            $wordpress = $wpdb->dbh instanceof \mysqli ? (int) $wpdb->dbh->get_connection_stats()['packets_sent'] : 0;
        } catch (\Error) {
            $wordpress = -1; // closed behind WordPress's back
        }
        [$all, $children] = $totals = self::totals();
        return [
            'wordpress' => [$wordpress, $children],
            'others' => [$all - $wordpress, $children],
            'totals' => $totals,
        ];
    }

    /** Reading statistics is the costliest part of a quick job, so these alone show that it used no connection. */
    private static function totals(): array
    {
        return [(int) mysqli_get_client_stats()['packets_sent'], getrusage(1)['ru_minflt']];
    }

    /** Returns the number of the error, or 0. */
    private function onWordPress(string $statement): int
    {
        global $wpdb;
        try {
            return !$wpdb->dbh instanceof \mysqli || @$wpdb->dbh->query($statement) ? 0 : $wpdb->dbh->errno;
        } catch (\Throwable $error) {
            return (int) $error->getCode() ?: -1;
        }
    }

    /** Returns the number of the error, or 0. */
    private function onPlugin(string $statement): int
    {
        try {
            if ($this->hasPlugin) {
                @Queuety::connection()->pdo()->exec($statement);
            }
            return 0;
        } catch (\Throwable $error) {
            return (int) ($error->errorInfo[1] ?? $error->getCode()) ?: -1;
        }
    }
}
