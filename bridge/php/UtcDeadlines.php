<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Connection;
use Queuety\Queuety;

/**
 * The plugin writes next_run and deadline_at in UTC but compares them with NOW(). On a database in another zone,
 * this stands in for its connection and mends those two comparisons. What it writes keeps the database's clock.
 */
final class UtcDeadlines
{
    public static function around(\Closure $task): mixed
    {
        $real = Queuety::connection()->pdo();
        if ((int) $real->query('SELECT NOW() = UTC_TIMESTAMP()')->fetchColumn() === 1) {
            return $task();
        }
        $slot = new \ReflectionProperty(Connection::class, 'pdo');
        $slot->setValue(Queuety::connection(), self::standIn($real));
        try {
            return $task();
        } finally {
            $slot->setValue(Queuety::connection(), $real);
        }
    }

    /** The class is anonymous so that it is not declared on a PHP without PDO. */
    private static function standIn(\PDO $real): \PDO
    {
        return new class ($real) extends \PDO {
            public function __construct(private readonly \PDO $real)
            {
            }

            public function prepare(string $query, array $options = []): \PDOStatement|false
            {
                $query = preg_replace('/\b(next_run|deadline_at) <= NOW\(\)/', '$1 <= UTC_TIMESTAMP()', $query);
                return $this->real->prepare($query, $options);
            }

            public function query(string $query, ?int $fetchMode = null, mixed ...$fetchModeArgs): \PDOStatement|false
            {
                return $this->real->query($query, $fetchMode, ...$fetchModeArgs);
            }

            public function exec(string $statement): int|false
            {
                return $this->real->exec($statement);
            }

            public function lastInsertId(?string $name = null): string|false
            {
                return $this->real->lastInsertId($name);
            }

            public function beginTransaction(): bool
            {
                return $this->real->beginTransaction();
            }

            public function commit(): bool
            {
                return $this->real->commit();
            }

            public function rollBack(): bool
            {
                return $this->real->rollBack();
            }

            public function inTransaction(): bool
            {
                return $this->real->inTransaction();
            }
        };
    }
}
