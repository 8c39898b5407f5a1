<?php

// An object-cache.php drop-in with the properties by which the worker knows Redis Object Cache or, if MEMCACHED_PORT
// is defined, the Memcached drop-in. It is core's cache, with the group "shared" kept in that server.

// phpcs:disable Squiz.Classes.ValidClassName, PSR1.Methods.CamelCapsMethodName -- the names are the drop-ins'

$core = file_get_contents(ABSPATH . WPINC . '/class-wp-object-cache.php');
eval('?>' . str_replace('class WP_Object_Cache', 'class CoreCache', $core));
eval('?>' . preg_replace('/^require_once .*/m', '', file_get_contents(ABSPATH . WPINC . '/cache.php')));

abstract class SharedCache extends CoreCache
{
    abstract protected function send($command, $key, ...$data);

    public function get($key, $group = 'default', $force = false, &$found = null)
    {
        return $group === 'shared' ? $this->send('get', $key) : parent::get($key, $group, $force, $found);
    }

    public function set($key, $data, $group = 'default', $expire = 0)
    {
        return $group === 'shared' ? $this->send('set', $key, $data) : parent::set($key, $data, $group, $expire);
    }
}

if (defined('MEMCACHED_PORT')) {
    class WP_Object_Cache extends SharedCache
    {
        public $mc = [];
        public $flush_number = [];
        public $global_flush_number;
        public $connection_errors = [];

        public function __construct()
        {
            parent::__construct();
            $this->mc['default'] = new Memcache();
            $failed = fn () => $this->connection_errors[] = 'failed';
            $this->mc['default']->addServer('127.0.0.1', MEMCACHED_PORT, true, 1, 1, 15, true, $failed);
            $this->send('get', 'boot');
        }

        protected function send($command, $key, ...$data)
        {
            $this->flush_number[0] ??= (int) @$this->mc['default']->get('flushes');
            return @$this->mc['default']->$command("{$this->flush_number[0]}:$key", ...$data);
        }
    }
} else {
    class WP_Object_Cache extends SharedCache
    {
        public $redis;
        public $redis_version;
        public $redis_connected;
        public $fail_gracefully = true;
        public $errors = [];
        public $ignored_groups = [];
        public $group_type = [];

        public function __construct()
        {
            parent::__construct();
            $this->redis = new Redis();
            $this->redis_connected = $this->attempt(fn () => $this->redis->connect('127.0.0.1', REDIS_PORT));
        }

        public function redis_status()
        {
            return $this->redis_connected;
        }

        protected function send($command, $key, ...$data)
        {
            return $this->redis_connected ? $this->attempt(fn () => $this->redis->$command($key, ...$data)) : false;
        }

        private function attempt($request)
        {
            try {
                return $request();
            } catch (RedisException) {
                return $this->redis_connected = false;
            }
        }
    }
}
