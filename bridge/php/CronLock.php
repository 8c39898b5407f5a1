<?php

declare(strict_types=1);

namespace QueuetyWorker;

/**
 * Keeps wp-cron.php away through its doing_cron lock, which all workers share. They let it run out and never release
 * it: a wp-cron.php that read the schedule before they took an event may look at the lock only later.
 */
final class CronLock
{
    /** Ends a worker's value, which is still a time to WordPress. */
    private const OURS = 'e0';
    /** The seconds that wp-cron.php gets to boot. If it loses the lock after that, it ends with its current event. */
    private const PATIENCE = 5;
    /** The lock is not atomic. Within these seconds, one who found it free as we did has set it and taken an event. */
    private const SETTLING = 0.1;

    public static function hold(): bool
    {
        $lock = self::read();
        $isOurs = str_ends_with($lock, self::OURS);
        $age = microtime(true) - (float) $lock;
        if (!$isOurs && abs($age) < self::PATIENCE) {
            return false;
        }
        if (!$isOurs || abs($age) > WP_CRON_LOCK_TIMEOUT / 2) {
            self::write(self::OURS);
            $age = 0;
        }
        if ($age < self::SETTLING) {
            Host::call('usleep', (int) (self::SETTLING * 1e6));
            $lock = self::read();
        }
        return str_ends_with($lock, self::OURS);
    }

    /** Gives wp-cron.php the lock until it has taken an event, with which it then ends. Returns whether it did. */
    public static function lend(\Closure $request, \Closure $isWaiting): bool
    {
        $until = microtime(true) + self::PATIENCE - 1; // before another worker takes over
        $request(self::write(''));
        while (($waits = $isWaiting()) && microtime(true) < $until) {
            Host::call('usleep', (int) (self::SETTLING * 1e6));
        }
        self::write(self::OURS);
        return !$waits;
    }

    private static function write(string $ending): string
    {
        $lock = sprintf('%.3F', microtime(true)) . $ending;
        // With an expiry it is not autoloaded, so that wp-cron.php reads it after its boot and not before.
        set_transient('doing_cron', $lock, WP_CRON_LOCK_TIMEOUT - 1);
        return $lock;
    }

    private static function read(): string
    {
        if (wp_using_ext_object_cache()) {
            return (string) wp_cache_get('doing_cron', 'transient', true);
        }
        wp_cache_flush_runtime();
        return (string) get_transient('doing_cron');
    }
}
