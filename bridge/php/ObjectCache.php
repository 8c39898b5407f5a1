<?php

declare(strict_types=1);

namespace QueuetyWorker;

/**
 * Gives each job the object cache as a new request finds it. Drop-ins connect while the site boots and never again,
 * so this does it for those that it knows. Any other only has its memory emptied.
 */
final class ObjectCache
{
    /** @var list<string> */
    private static array $nonPersistent = [];

    /** The cache, if it is Redis Object Cache's. */
    private readonly ?object $redis;

    public function __construct()
    {
        $cache = $GLOBALS['wp_object_cache'] ?? null;
        $has = static fn (string ...$properties): bool => is_object($cache) && $cache::class === 'WP_Object_Cache'
            && array_diff($properties, array_column((new \ReflectionClass($cache))->getProperties(), 'name')) === [];
        $this->redis = $has('redis', 'redis_connected', 'fail_gracefully', 'group_type') ? $cache : null;
        if ($this->redis?->redis_status()) {
            self::noteNonPersistent($this->redis->ignored_groups);
        }
    }

    public static function canEmpty(): bool
    {
        return !wp_using_ext_object_cache()
            || (function_exists('wp_cache_supports') && wp_cache_supports('flush_runtime'));
    }

    /** A filter of Redis Object Cache, which in an outage mixes the global groups with these. */
    public static function noteNonPersistent(mixed $groups): mixed
    {
        self::$nonPersistent = array_values(array_unique([...self::$nonPersistent, ...(array) $groups]));
        return $groups;
    }

    /** Until open() or refresh(), nothing may use the cache. */
    public function close(): void
    {
        if ($this->redis !== null) {
            $this->closeRedis();
        }
    }

    /** Connects anew, since a server may have dropped an idle connection. Throws a Refusal if a request would die. */
    public function open(): void
    {
        if ($this->redis !== null) {
            $this->openRedis();
        }
    }

    /** Just before a job: forget what other processes may have changed, and any outage. */
    public function refresh(): void
    {
        // Never wp_cache_flush(), which would empty a cache that the web servers share.
        if (self::canEmpty()) {
            wp_cache_flush_runtime();
        }
        if ($this->redis !== null && !$this->redis->redis_status()) {
            $this->openRedis();
        }
    }

    /** The client closes as it is freed. If a plugin holds it too, it stays open, and the site is not forked. */
    private function closeRedis(): void
    {
        (function (): void {
            [$this->redis, $this->redis_connected] = [null, false];
        })->call($this->redis);
    }

    /** Takes the connection of a new cache object, which has read the site's settings itself. */
    private function openRedis(): void
    {
        $this->closeRedis();
        $fresh = @new \WP_Object_Cache(true); // the boot has shown its notices
        if (!$fresh->redis_status()) {
            if (!$this->redis->fail_gracefully) {
                throw new Refusal(
                    'the object cache cannot connect to Redis: ' . implode('; ', $fresh->errors)
                    . '; check that the server is running, and the WP_REDIS_ settings in wp-config.php'
                );
            }
            return;
        }
        $nonPersistent = [...self::$nonPersistent, ...$fresh->ignored_groups];
        (function () use ($fresh, $nonPersistent): void {
            [$this->redis, $this->redis_version] = [$fresh->redis, $fresh->redis_version];
            [$this->redis_connected, $this->errors] = [true, []];
            $global = array_diff($this->ignored_groups, $nonPersistent);
            $this->ignored_groups = array_values(array_diff($this->ignored_groups, $global));
            $this->add_global_groups($global);
        })->call($this->redis);
    }
}
