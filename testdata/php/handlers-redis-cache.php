<?php

// An object-cache.php drop-in: core's cache, with the group "shared" kept in the Redis at REDIS_SOCKET.

$source = file_get_contents(ABSPATH . WPINC . '/cache.php');
eval('?>' . preg_replace('/function (wp_cache_(get|set))\(/', 'function core_$1(', $source));

function redis()
{
    static $redis;
    if ($redis === null) {
        $redis = new Redis();
        $redis->connect(REDIS_SOCKET);
    }
    return $redis;
}

function wp_cache_get($key, $group = '', $force = false, &$found = null)
{
    return $group === 'shared' ? redis()->get($key) : core_wp_cache_get($key, $group, $force, $found);
}

function wp_cache_set($key, $data, $group = '', $expire = 0)
{
    return $group === 'shared' ? redis()->set($key, $data) : core_wp_cache_set($key, $data, $group, $expire);
}

if (REDIS_CONNECTS_AT_BOOT) {
    redis();
}
