<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Looks after the database connections that handlers use: those of each wpdb, and the plugin's. */
final class Connections
{
    /** @var list<WordPressDatabase> */
    private readonly array $wordpress;
    private readonly ?PluginDatabase $plugin;
    private array $traffic = [];

    public function __construct(bool $hasPlugin)
    {
        $this->wordpress = WordPressDatabase::ofBoot();
        $this->plugin = $hasPlugin ? new PluginDatabase() : null;
        foreach ($this->all() as $database) {
            $database->learnSession();
        }
    }

    /**
     * Opens those that are closed or lost. Left to a job, a full server would cost it an attempt.
     * Most jobs never use the plugin's, so that waits for its first use unless it is known to be needed.
     */
    public function open(bool $needsPlugin = false): void
    {
        try {
            foreach ($this->all() as $database) {
                if (!$database->isAlive()) {
                    $canWait = $database === $this->plugin && !$needsPlugin && !$database->isCustomized;
                    $canWait ? $database->close() : $database->reopen();
                }
            }
        } catch (\Throwable $error) {
            throw new Refusal('a PHP process cannot connect to the database: ' . $error->getMessage());
        }
        $this->traffic = $this->traffic();
    }

    public function close(): void
    {
        foreach ($this->all() as $database) {
            $database->close();
        }
    }

    /** Counts those of mysqli and PDO that anyone has opened. PHP's own count of them goes below zero. */
    public static function anyIsOpen(): bool
    {
        $count = mysqli_get_client_stats();
        $closed = $count['explicit_close'] + $count['implicit_close'] + $count['disconnect_close'];
        return $count['connect_success'] > $closed;
    }

    public function areBroken(): bool
    {
        $isBroken = static fn (Database $database): bool => $database->broken;
        return !$this->wordpress[0]->isOpen() || array_filter($this->all(), $isBroken) !== [];
    }

    /** Releases what a job holds, and returns whether that included a transaction. An unused connection costs no query. */
    public function release(): bool
    {
        if (self::totals() === ($this->traffic['totals'] ?? null)) {
            return false;
        }
        $traffic = $this->traffic();
        $wasOpen = false;
        foreach ($this->all() as $place => $database) {
            if ($traffic[$place] !== ($this->traffic[$place] ?? null) && $database->isOpen()) {
                $wasOpen = $database->release() || $wasOpen;
            }
        }
        $this->traffic = $this->traffic();
        return $wasOpen;
    }

    /** @return list<Database> */
    private function all(): array
    {
        return $this->plugin === null ? $this->wordpress : [...$this->wordpress, $this->plugin];
    }

    /** Each value changes when its connection is used, and when a child ends: a forked one closes them all as it does. */
    private function traffic(): array
    {
        [$all, $children] = $totals = self::totals();
        $sent = array_map(static fn (WordPressDatabase $database): int => $database->packetsSent(), $this->wordpress);
        $sent[] = $all - array_sum($sent); // the plugin's hides its statistics
        return array_map(static fn (int $packets): array => [$packets, $children], $sent) + ['totals' => $totals];
    }

    /** Reading statistics is the costliest part of a quick job, so these alone show that it used no connection. */
    private static function totals(): array
    {
        // Without getrusage(), any job may have had a child.
        $children = Host::call('getrusage', 1)['ru_minflt'] ?? hrtime(true);
        return [(int) mysqli_get_client_stats()['packets_sent'], $children];
    }
}
