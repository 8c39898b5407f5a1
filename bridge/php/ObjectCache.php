<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** The object cache, through the functions that every drop-in has. */
final class ObjectCache
{
    public static function canEmpty(): bool
    {
        return !wp_using_ext_object_cache()
            || (function_exists('wp_cache_supports') && wp_cache_supports('flush_runtime'));
    }

    /** Forgets what other processes may have changed. Never wp_cache_flush(), which would empty the web's cache too. */
    public static function emptyMemory(): void
    {
        self::canEmpty() && wp_cache_flush_runtime();
    }

    /** A drop-in that has lost its server goes on in memory for good, and the site would not hear of its writes. */
    public static function reachesServer(): bool
    {
        if (!wp_using_ext_object_cache() || !self::canEmpty()) {
            return true;
        }
        try {
            @wp_cache_set('reached', 1, 'queuety_worker', MINUTE_IN_SECONDS);
            wp_cache_flush_runtime();
            return (bool) @wp_cache_get('reached', 'queuety_worker');
        } catch (\Throwable) {
            return false;
        }
    }

    /** Judged by the drop-in's text, since many such drop-ins switch themselves off on the command line. */
    public static function usesApcu(): bool
    {
        $dropIn = WP_CONTENT_DIR . '/object-cache.php';
        return is_readable($dropIn) && str_contains((string) file_get_contents($dropIn), 'apcu_fetch');
    }
}
