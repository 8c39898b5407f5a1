<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Connection;
use Queuety\Queuety;

/** The plugin's connection, which it opens on first use and never again. */
final class PluginDatabase extends Database
{
    private readonly \ReflectionProperty $pdo;

    public function __construct()
    {
        $this->pdo = new \ReflectionProperty(Connection::class, 'pdo');
    }

    public function isOpen(): bool
    {
        return $this->pdo->getValue(Queuety::connection()) !== null;
    }

    public function close(): void
    {
        $this->pdo->setValue(Queuety::connection(), null);
        $this->broken = false;
    }

    protected function connect(): void
    {
        Queuety::connection()->pdo();
    }

    protected function query(string $statement): array
    {
        $pdo = Queuety::connection()->pdo();
        if (preg_match('/^(SHOW|SELECT) /', $statement)) {
            return array_map(array_values(...), $pdo->query($statement)->fetchAll());
        }
        @$pdo->exec($statement);
        return [];
    }
}
