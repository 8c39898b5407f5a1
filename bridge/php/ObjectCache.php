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
    /** The cache, if it is the Memcached drop-in's. */
    private readonly ?object $memcached;
    /** @var array<string, \Memcache> Each server's address, and a pool that has it. All pools share its socket. */
    private readonly array $servers;

    public function __construct()
    {
        $cache = $GLOBALS['wp_object_cache'] ?? null;
        $has = static fn (string ...$properties): bool => is_object($cache) && $cache::class === 'WP_Object_Cache'
            && array_diff($properties, array_column((new \ReflectionClass($cache))->getProperties(), 'name')) === [];
        $this->redis = $has('redis', 'redis_connected', 'fail_gracefully', 'group_type') ? $cache : null;
        if ($this->redis?->redis_status()) {
            self::noteNonPersistent($this->redis->ignored_groups);
        }
        $this->memcached = $has('mc', 'flush_number', 'global_flush_number', 'connection_errors') ? $cache : null;
        $this->servers = $this->askMemcached();
        if ($this->servers !== []) {
            // Right after this hook WordPress empties the pools, and their sockets are then out of reach.
            add_action('shutdown', $this->close(...), PHP_INT_MAX, 0);
        }
    }

    public static function canEmpty(): bool
    {
        return !wp_using_ext_object_cache()
            || (function_exists('wp_cache_supports') && wp_cache_supports('flush_runtime'));
    }

    /** Judged by the drop-in's text, since many such drop-ins switch themselves off on the command line. */
    public static function usesApcu(): bool
    {
        $dropIn = WP_CONTENT_DIR . '/object-cache.php';
        return is_readable($dropIn) && str_contains((string) file_get_contents($dropIn), 'apcu_fetch');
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
        } elseif ($this->memcached !== null) {
            try {
                $this->closeMemcached();
            } catch (\TypeError) {
                return; // PHP is ending, and has freed the pools
            }
        }
    }

    /** Also replaces an idle connection that the server has dropped. Throws a Refusal where a request would die. */
    public function open(): void
    {
        if ($this->redis !== null && !$this->redisAnswers()) {
            $this->openRedis();
        } elseif ($this->memcached !== null) {
            $this->openMemcached();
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
        } elseif ($this->memcached !== null) {
            // A flush only changes these numbers, which are part of each key. They are read again when needed.
            [$this->memcached->flush_number, $this->memcached->global_flush_number] = [[], null];
            if ($this->memcached->connection_errors) {
                $this->openMemcached();
            }
        }
    }

    private function redisAnswers(): bool
    {
        try {
            return $this->redis->redis_status() && @$this->redis->redis_instance()->ping();
        } catch (\Throwable) {
            return false; // also for a cluster, whose ping needs a node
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
        // The drop-in logs the trace of a failure, and the password is among its arguments.
        $setting = Host::call('ini_set', 'zend.exception_ignore_args', '1');
        try {
            $fresh = @new \WP_Object_Cache(true); // the boot has shown its notices
        } finally {
            Host::call('ini_set', 'zend.exception_ignore_args', $setting);
        }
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

    /**
     * The extension closes a persistent socket only when it fails, and fclose() would leave it a freed pointer.
     * So have it open new sockets, which tells them from others of the site, and make those fail.
     */
    private function closeMemcached(): void
    {
        if (!function_exists('get_resources') || !function_exists('stream_socket_shutdown')) {
            return;
        }
        $others = get_resources('persistent stream');
        $this->openMemcached();
        $this->askMemcached();
        foreach (array_diff_key(get_resources('persistent stream'), $others) as $socket) {
            stream_socket_shutdown($socket, STREAM_SHUT_RDWR);
        }
        $this->askMemcached();
        $this->openMemcached(); // so that a later shutdown hook does not find them failed
    }

    /** A server that is switched off and on gets a new socket at its next use, even if it has just failed. */
    private function openMemcached(): void
    {
        foreach ($this->servers as $address => $pool) {
            $port = strrchr($address, ':'); // no preg_match(), which crashes PHP late in its ending
            foreach ([false, true] as $online) {
                // The timeout and the retry interval are the drop-in's.
                @$pool->setServerParams(substr($address, 0, -strlen($port)), (int) substr($port, 1), 1, 15, $online);
            }
        }
        $this->memcached->connection_errors = [];
    }

    /** Sends a request to every server, and returns them as $servers has them. */
    private function askMemcached(): array
    {
        $servers = [];
        foreach ($this->memcached->mc ?? [] as $pool) {
            if ($pool instanceof \Memcache) {
                $servers += array_fill_keys(array_keys(@$pool->getExtendedStats() ?: []), $pool);
            }
        }
        return $servers;
    }
}
