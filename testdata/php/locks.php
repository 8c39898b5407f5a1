<?php

// Job classes that hold the plugin's locks, and handlers that use its cache. They build on plain.php.

namespace Locks;

use Queuety\Middleware\ThrottlesExceptions;
use Queuety\Middleware\UniqueJob;
use Queuety\Middleware\WithoutOverlapping;
use Queuety\Queuety;

add_action('plugins_loaded', function () {
    class Overriding extends UniqueJob
    {
        public function handle(object $job, \Closure $next): void
        {
            parent::handle($job, $next);
        }
    }

    class Inheriting extends WithoutOverlapping
    {
    }

    // A site's own middleware, with keys and statements like the plugin's.
    class Lookalike implements \Queuety\Contracts\Middleware
    {
        public function handle(object $job, \Closure $next): void
        {
            $select = Queuety::connection()->pdo()->prepare('SELECT :owner');
            $select->execute(['owner' => 'me']);
            $add = fn () => Queuety::cache()->add('queuety:lock:own', 1);
            \Plain\mark('own', [$select->fetchColumn(), $add(), $add()]);
            $next($job);
        }
    }

    class Guarded implements \Queuety\Contracts\Job
    {
        public function __construct(
            public string $key = 'k',
            public string $with = 'unique overlap overriding inheriting',
            public string $end = '',
            public ?string $until = null,
        ) {
        }

        public function middleware(): array
        {
            return array_map(fn ($kind) => match ($kind) {
                'unique' => new UniqueJob("$this->key-$kind"),
                'overlap' => new WithoutOverlapping("$this->key-$kind"),
                'overriding' => new Overriding("$this->key-$kind"),
                'inheriting' => new Inheriting("$this->key-$kind"),
                'throttle' => new ThrottlesExceptions(1, 10),
                'lookalike' => new Lookalike(),
            }, explode(' ', $this->with));
        }

        public function handle(): void
        {
            if ($this->end === 'deaf') {
                pcntl_signal(SIGTERM, SIG_IGN);
            }
            \Plain\mark($this->key, [Queuety::connection()::class, Queuety::cache()::class]);
            while ($this->until !== null && !file_exists(getenv('TEST_DIR') . "/$this->until")) {
                usleep(25000);
            }
            match ($this->end) {
                'exit' => exit(0),
                'fatal' => trigger_error('fatal', E_USER_ERROR),
                'segfault' => posix_kill(getmypid(), SIGSEGV),
                'throw' => throw new \DomainException('boom'),
                'transaction' => Queuety::connection()->pdo()->exec('START TRANSACTION'),
                default => null,
            };
        }
    }

    // Marks the trace with what it finds in the caches, which it fills.
    class Reader implements \Queuety\Handler
    {
        public function handle(array $payload): void
        {
            \Plain\mark('read', [
                'site' => !apcu_add('site', 1),
                'plugin' => !Queuety::cache()->add('count', 1),
                'state' => Queuety::workflow_manager()->get_state(1)['n'],
                'paused' => Queuety::queue()->is_queue_paused('other'),
            ]);
        }

        public function config(): array
        {
            return [];
        }
    }

    class Step implements \Queuety\Step
    {
        public function handle(array $state): array
        {
            // What a fork does that read the state before the last step ended, and stores it only now.
            Queuety::cache()->set('queuety:wf_state:1', ['n' => 0] + $state);
            return ['n' => $state['n'] + 1];
        }

        public function config(): array
        {
            return [];
        }
    }

    class FailingOnce extends Step
    {
        public function handle(array $state): array
        {
            $isFirst = !is_file(getenv('TEST_DIR') . '/trace');
            \Plain\act($isFirst ? ['fail' => 'boom'] : []);
            return [];
        }
    }

    // A cache that outlasts its process, as one in Redis would.
    class SharedCache implements \Queuety\Contracts\Cache
    {
        public function get(string $key): mixed
        {
            return $this->has($key) ? unserialize(file_get_contents($this->file($key))) : null;
        }

        public function set(string $key, mixed $value, int $ttl = 0): void
        {
            file_put_contents($this->file($key), serialize($value));
        }

        public function delete(string $key): void
        {
            @unlink($this->file($key));
        }

        public function has(string $key): bool
        {
            clearstatcache();
            return is_file($this->file($key));
        }

        public function add(string $key, mixed $value, int $ttl = 0): bool
        {
            return !$this->has($key) && $this->set($key, $value) === null;
        }

        public function flush(): void
        {
            throw new \LogicException('The cache is shared.');
        }

        private function file(string $key): string
        {
            return getenv('TEST_DIR') . '/cached-' . md5($key);
        }
    }

    if (getenv('LOCKS_SHARED_CACHE')) {
        Queuety::set_cache(new SharedCache());
    }
}, 9);
