<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Looks after the two database connections that handlers use: WordPress's and the plugin's. */
final class Connections
{
    /** Harmless, and refused inside a transaction by both MySQL and MariaDB. */
    private const PROBE = 'SET TRANSACTION READ WRITE';
    private const IN_TRANSACTION = 1568;

    private string $traffic = '';

    public function __construct(private readonly ?\PDO $plugin)
    {
    }

    /** The plugin never reconnects, so a process that has lost that connection must be replaced. */
    public function areAlive(): bool
    {
        global $wpdb;
        $alive = $this->probePlugin() === 0 && $wpdb->check_connection(false);
        $this->traffic = self::traffic();
        return $alive;
    }

    /**
     * Rolls back what a job left open, and returns whether there was any. It costs nothing after a job without queries.
     *
     * @param-out bool $broken whether a connection has been lost
     */
    public function rollBack(?bool &$broken): bool
    {
        global $wpdb;
        $broken = false;
        if (self::traffic() === $this->traffic) {
            return false;
        }
        $wordpressState = $wpdb->dbh instanceof \mysqli ? self::probe($wpdb->dbh) : 0;
        if ($wordpressState === self::IN_TRANSACTION) {
            $wpdb->dbh->rollback();
        }
        $pluginState = $this->probePlugin();
        if ($pluginState === self::IN_TRANSACTION) {
            $this->plugin->inTransaction() ? $this->plugin->rollBack() : $this->plugin->exec('ROLLBACK');
        }
        $broken = $wordpressState !== 0 || $pluginState !== 0 || empty($wpdb->dbh);
        $this->traffic = self::traffic();
        return $wordpressState === self::IN_TRANSACTION || $pluginState === self::IN_TRANSACTION;
    }

    /** Changes whenever any MySQL connection of this process is used. */
    private static function traffic(): string
    {
        return (string) mysqli_get_client_stats()['packets_sent'];
    }

    private static function probe(\mysqli $connection): int
    {
        try {
            return @$connection->query(self::PROBE) ? 0 : $connection->errno;
        } catch (\Throwable $error) {
            return (int) $error->getCode() ?: -1;
        }
    }

    private function probePlugin(): int
    {
        try {
            @$this->plugin?->exec(self::PROBE);
            return 0;
        } catch (\Throwable $error) {
            return (int) ($error->errorInfo[1] ?? $error->getCode()) ?: -1;
        }
    }
}
