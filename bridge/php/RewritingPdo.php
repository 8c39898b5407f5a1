<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Stands in for the plugin's connection before the plugin's own code, and mends the statements that it prepares. */
final class RewritingPdo
{
    /**
     * The class is anonymous so that it is not declared on a PHP without PDO.
     *
     * @param array<string, string> $replacements
     */
    public static function of(\PDO $real, array $replacements): \PDO
    {
        return new class ($real, $replacements) extends \PDO {
            public function __construct(private readonly \PDO $real, private readonly array $replacements)
            {
            }

            public function prepare(string $query, array $options = []): \PDOStatement|false
            {
                return $this->real->prepare(strtr($query, $this->replacements), $options);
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
