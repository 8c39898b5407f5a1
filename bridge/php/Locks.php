<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Config;
use Queuety\Connection;
use Queuety\Contracts\Cache;
use Queuety\Middleware\ThrottlesExceptions;
use Queuety\Middleware\UniqueJob;
use Queuety\Middleware\WithoutOverlapping;
use Queuety\Queuety;

/**
 * Ties the locks of UniqueJob and WithoutOverlapping to an attempt. The plugin frees them in a finally block, which a
 * process that ends never reaches. So a lock's owner begins with the claim, by which the worker finds it, and
 * its copy in the cache, which Go could not reach, is never made: the table decides anyway.
 *
 * The plugin's code still does the locking, also for a subclass, through a connection and a cache that stand in.
 */
final class Locks
{
    /** The job's id and the claim's token. The plugin's own 32 digits follow, which fills the column. */
    private const CLAIM = '%016x%016x';

    private readonly Connection $connection;
    private readonly Cache $cache;

    public function __construct(private readonly Attempt $attempt)
    {
        [$this->connection, $this->cache] = [Queuety::connection(), Queuety::cache()];
    }

    /** Surrounds the attempt's middleware. */
    public function around(\Closure $middleware): void
    {
        $methods = ['pdo' => 'PDO'] + array_fill_keys(['driver', 'prefix', 'table_prefix', 'table'], 'string');
        if (DispatchLimits::canOverride(Connection::class, $methods)) {
            self::using($this->connectionStandIn(), $this->cacheStandIn(), $middleware);
        } else {
            $middleware();
        }
    }

    /** Surrounds the handler, which may count on the classes of the site's own connection and cache. */
    public function aside(\Closure $handler): void
    {
        self::using($this->connection, $this->cache, $handler);
    }

    /** Whether the method that asks was called by one of the plugin's middleware that use the locks table. */
    public static function isPluginCalling(): bool
    {
        $caller = (new \Exception())->getTrace()[2]['class'] ?? null; // hosts may disable debug_backtrace()
        return in_array($caller, [UniqueJob::class, WithoutOverlapping::class, ThrottlesExceptions::class], true);
    }

    /** What to replace in their statements. They write expires_at in UTC, but compare it with the database's clock. */
    private function replacements(): array
    {
        $owner = "CONCAT('" . sprintf(self::CLAIM, $this->attempt->id, $this->attempt->token) . "', :owner)";
        return [
            ':owner' => $owner,
            'expires_at < NOW()' => 'expires_at < UTC_TIMESTAMP()',
            'expires_at > NOW()' => 'expires_at > UTC_TIMESTAMP()',
        ];
    }

    /**
     * Frees a lock whose claim has ended, as when the plugin has recovered its job.
     * An error here fails the attempt. Were it met while taking the lock, the plugin would skip the job.
     */
    public function freeIfAbandoned(string $key): void
    {
        $locks = Engine::table(Config::table_locks());
        $owner = $this->execute("SELECT owner FROM $locks WHERE lock_key = ?", $key)->fetchAll()[0]['owner'] ?? '';
        if (preg_match('/^([0-7][0-9a-f]{15})([0-7][0-9a-f]{15})[0-9a-f]{32}$/', $owner, $claim)) {
            if ($this->hasEnded(hexdec($claim[1]), hexdec($claim[2]))) {
                $this->execute("DELETE FROM $locks WHERE lock_key = ? AND owner = ?", $key, $owner);
            }
        }
    }

    /** A restore can take away the claim of a running job, so another job's row must agree. */
    private function hasEnded(int $id, int $token): bool
    {
        $jobs = Engine::table(Config::table_jobs());
        $claims = '`' . str_replace('`', '``', $this->connection->prefix()) . 'queuety_worker_claims`';
        $isRunning = $id === $this->attempt->id
            ? $token === $this->attempt->token
            : $this->has("$jobs WHERE id = $id AND status = 'processing'");
        return !$isRunning && !$this->has("$claims WHERE job_id = $id AND token = $token");
    }

    private function has(string $rows): bool
    {
        return $this->execute("SELECT 1 FROM $rows")->fetchAll() !== [];
    }

    private function execute(string $query, string ...$values): \PDOStatement
    {
        $statement = $this->connection->pdo()->prepare($query);
        $statement->execute($values);
        return $statement;
    }

    private static function using(Connection $connection, Cache $cache, \Closure $work): void
    {
        $slot = new \ReflectionProperty(Queuety::class, 'conn');
        $before = [Queuety::connection(), Queuety::cache()];
        $slot->setValue(null, $connection);
        Queuety::set_cache($cache);
        try {
            $work();
        } finally {
            $slot->setValue(null, $before[0]);
            Queuety::set_cache($before[1]);
        }
    }

    private function connectionStandIn(): Connection
    {
        // phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are the plugin's
        return new class ($this->connection, $this->replacements()) extends Connection {
            public function __construct(private readonly Connection $real, private readonly array $replacements)
            {
            }

            public function pdo(): \PDO
            {
                $pdo = $this->real->pdo();
                return Locks::isPluginCalling() ? RewritingPdo::of($pdo, $this->replacements) : $pdo;
            }

            public function driver(): string
            {
                return $this->real->driver();
            }

            public function prefix(): string
            {
                return $this->real->prefix();
            }

            public function table_prefix(): string
            {
                return $this->real->table_prefix();
            }

            public function table(string $name): string
            {
                return $this->real->table($name);
            }
        };
        // phpcs:enable
    }

    private function cacheStandIn(): Cache
    {
        return new class ($this->cache, $this) implements Cache {
            public function __construct(private readonly Cache $real, private readonly Locks $locks)
            {
            }

            public function add(string $key, mixed $value, int $ttl = 0): bool
            {
                if (!Locks::isPluginCalling()) {
                    return $this->real->add($key, $value, $ttl);
                }
                $this->locks->freeIfAbandoned(preg_replace('/^queuety:(lock|overlap):/', '', $key));
                return true;
            }

            public function delete(string $key): void
            {
                if (!Locks::isPluginCalling()) {
                    $this->real->delete($key);
                }
            }

            public function get(string $key): mixed
            {
                return $this->real->get($key);
            }

            public function set(string $key, mixed $value, int $ttl = 0): void
            {
                $this->real->set($key, $value, $ttl);
            }

            public function has(string $key): bool
            {
                return $this->real->has($key);
            }

            public function flush(): void
            {
                $this->real->flush();
            }

            /** A site's own cache may have more methods. */
            public function __call(string $method, array $arguments): mixed
            {
                return $this->real->$method(...$arguments);
            }
        };
    }
}
