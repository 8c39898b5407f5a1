<?php

// An object-cache.php drop-in: core's cache, which says what it supports as CACHE_FLUSHES_RUNTIME tells it,
// and leaves a file behind if anything flushes what would be the shared cache.

$source = file_get_contents(ABSPATH . WPINC . '/cache.php');
eval('?>' . preg_replace('/function (wp_cache_(flush|flush_runtime|supports))\(/', 'function core_$1(', $source));

function wp_cache_flush()
{
    touch(getenv('TEST_DIR') . '/shared-cache-flushed');
    return core_wp_cache_flush();
}

function wp_cache_supports($feature)
{
    return $feature === 'flush_runtime' && CACHE_FLUSHES_RUNTIME;
}

if (CACHE_FLUSHES_RUNTIME) {
    function wp_cache_flush_runtime()
    {
        // The worker's own group stands for what is in the server.
        $stored = empty($GLOBALS['cacheIsLost']) ? wp_cache_get('reached', 'queuety_worker') : false;
        return core_wp_cache_flush() && wp_cache_set('reached', $stored, 'queuety_worker');
    }
}
