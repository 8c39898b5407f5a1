<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** The connection of a wpdb, or the several that HyperDB and LudicrousDB keep and open on demand. */
final class WordPressDatabase extends Database
{
    /** A wpdb passes through the first as it connects, unless the server's sql_mode is empty. */
    private const HOOKS = ['incompatible_sql_modes', 'query'];

    /** @var \WeakMap<\wpdb, true> */
    private static \WeakMap $seen;

    private readonly bool $connectsOnDemand;

    /** Starts looking out for the wpdb objects that the boot makes, wherever it keeps them. */
    public static function watchBoot(): void
    {
        self::$seen = new \WeakMap();
        // Without that function, a second wpdb is an unknown socket, and the site is not forked.
        foreach (function_exists('debug_backtrace') ? self::HOOKS : [] as $hook) {
            $GLOBALS['wp_filter'][$hook][10][] = ['function' => [self::class, 'noteCaller'], 'accepted_args' => 1];
        }
    }

    public static function noteCaller(mixed $filtered): mixed
    {
        foreach (debug_backtrace(DEBUG_BACKTRACE_PROVIDE_OBJECT | DEBUG_BACKTRACE_IGNORE_ARGS, 5) as $frame) {
            if (($frame['object'] ?? null) instanceof \wpdb) {
                self::$seen[$frame['object']] = true;
            }
        }
        return $filtered;
    }

    /** @return list<self> the site's own, and the others that the boot left connected */
    public static function ofBoot(): array
    {
        foreach (self::HOOKS as $hook) {
            remove_filter($hook, [self::class, 'noteCaller']);
        }
        $all = [new self($GLOBALS['wpdb'])];
        foreach (self::$seen as $wpdb => $_) {
            if ($wpdb !== $GLOBALS['wpdb'] && ($other = new self($wpdb))->isOpen()) {
                $all[] = $other;
            }
        }
        return $all;
    }

    private function __construct(private readonly \wpdb $wpdb)
    {
        $this->connectsOnDemand = property_exists($wpdb, 'dbhs') && method_exists($wpdb, 'disconnect');
    }

    public function learnSession(): void
    {
        if ($this->connectsOnDemand) {
            // A replica may not yet have what the job's dispatcher, or the job before it, has written.
            $this->wpdb->srtm = true;
            array_map($this->wpdb->disconnect(...), preg_grep('/__r$/', array_keys($this->wpdb->dbhs ?? [])));
            $this->connect();
        }
        parent::learnSession();
    }

    public function isOpen(): bool
    {
        return $this->handles() !== [] && ($this->connectsOnDemand || $this->wpdb->ready);
    }

    public function close(): void
    {
        try {
            $this->wpdb->flush();
            if ($this->connectsOnDemand) {
                array_map($this->wpdb->disconnect(...), array_keys($this->wpdb->dbhs ?? []));
            } else {
                $this->wpdb->close();
            }
        } catch (\Error) {
            // It was closed behind WordPress's back.
        }
        $this->wpdb->dbh = null;
    }

    /** Changes whenever the connection is used. */
    public function packetsSent(): int
    {
        try {
            $sent = static fn (\mysqli $handle): int => (int) $handle->get_connection_stats()['packets_sent'];
            return array_sum(array_map($sent, $this->handles()));
        } catch (\Error) {
            return -1; // closed behind WordPress's back
        }
    }

    protected function connect(): void
    {
        // The one takes the query that needs the connection, and the other whether it may end the process.
        if (!$this->wpdb->db_connect($this->connectsOnDemand ? 'SELECT 1' : false)) {
            throw new \RuntimeException(mysqli_connect_error() ?? 'no server answers');
        }
    }

    /** Runs the statement on each connection, past WordPress's hooks, and returns the rows of the first. */
    protected function query(string $statement): array
    {
        foreach ($this->handles() as $handle) {
            $result = @$handle->query($statement) ?: throw new \RuntimeException($handle->error, $handle->errno);
            $rows ??= $result === true ? [] : $result->fetch_all();
        }
        return $rows ?? throw new \RuntimeException('the connection is closed');
    }

    /** @return array<\mysqli> */
    private function handles(): array
    {
        $handles = ($this->connectsOnDemand ? $this->wpdb->dbhs : null) ?: [$this->wpdb->dbh];
        return array_filter($handles, static fn (mixed $handle): bool => $handle instanceof \mysqli);
    }
}
