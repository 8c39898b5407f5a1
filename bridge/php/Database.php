<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** A database connection that the boot opened. It can be opened again with the session that the boot gave it. */
abstract class Database
{
    /** Harmless, and refused inside a transaction by both MySQL and MariaDB. */
    private const PROBE = 'SET TRANSACTION READ WRITE';
    private const IN_TRANSACTION = 1568;

    /** Set once the connection is lost or in an unknown state. */
    public bool $broken = false;
    /** Whether the boot changed more of the session than its character set. */
    public bool $isCustomized = false;
    private string $restore = 'SET autocommit = 1';
    private ?string $schema = null;

    abstract public function isOpen(): bool;

    abstract public function close(): void;

    /** Throws if it cannot. */
    abstract protected function connect(): void;

    /** Returns rows as lists, and throws with the server's error number as the code. */
    abstract protected function query(string $statement): array;

    /** Notes the session variables that differ from the server's. Call it once, when the site has booted. */
    public function learnSession(): void
    {
        [$session, $global] = [$this->variables('SESSION'), $this->variables('GLOBAL')];
        $changed = array_diff_assoc(array_intersect_key($session, $global), $global);
        unset($changed['autocommit'], $changed['character_set_database'], $changed['collation_database']);
        // A job may change these two, and WordPress changes the second as it connects.
        foreach ($changed + array_intersect_key($session, ['time_zone' => 1, 'sql_mode' => 1]) as $name => $value) {
            $assignment = "$name = " . (is_numeric($value) ? $value : "'" . str_replace("'", "''", "$value") . "'");
            if ($this->errorOf("SET $assignment") === 0) { // some can only be read
                $this->restore .= ", $assignment";
                $isCharset = preg_match('/^(character_set|collation)_/', $name);
                $this->isCustomized = $this->isCustomized || (isset($changed[$name]) && !$isCharset);
            }
        }
        $this->schema = $this->query('SELECT DATABASE()')[0][0];
    }

    public function isAlive(): bool
    {
        return !$this->broken && $this->isOpen() && $this->errorOf('DO 1') === 0;
    }

    public function reopen(): void
    {
        $this->close();
        $this->connect();
        if ($this->schema !== null) {
            $this->query('USE `' . str_replace('`', '``', $this->schema) . '`');
        }
        $this->query($this->restore);
        $this->broken = false;
    }

    /** Releases all that a job holds, and returns whether a transaction was among it. */
    public function release(): bool
    {
        $error = $this->errorOf(self::PROBE);
        if ($error === self::IN_TRANSACTION) {
            $this->errorOf('ROLLBACK');
        }
        // After the rollback, since the first two commit.
        array_map($this->errorOf(...), [$this->restore, 'UNLOCK TABLES', 'DO RELEASE_ALL_LOCKS()']);
        $this->broken = $this->broken || $error !== 0;
        return $error === self::IN_TRANSACTION;
    }

    private function variables(string $scope): array
    {
        return array_column($this->query("SHOW $scope VARIABLES"), 1, 0);
    }

    /** Returns the number of the error, or 0. */
    private function errorOf(string $statement): int
    {
        try {
            $this->query($statement);
            return 0;
        } catch (\Throwable $error) {
            return (int) ($error->errorInfo[1] ?? $error->getCode()) ?: -1;
        }
    }
}
