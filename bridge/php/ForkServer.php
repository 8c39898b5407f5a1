<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** A booted process that runs no jobs, but forks those that do. It reports their ends, and takes them along at its own. */
final class ForkServer
{
    private const NEEDED = [
        'pcntl_fork', 'pcntl_waitpid', 'pcntl_signal', 'pcntl_signal_get_handler', 'pcntl_async_signals',
        'posix_setpgid', 'posix_getpid', 'posix_kill', 'stream_socket_client', 'stream_select', 'readlink', 'scandir',
    ];
    /** What the plugin loads for any job, and WordPress for any HTTP request. Each fork would otherwise do so again. */
    private const COMMON_CLASSES = [
        'Queuety\Heartbeat', 'Queuety\ExecutionContext', 'Queuety\Contracts\Job',
        'WpOrg\Requests\Cookie', 'WpOrg\Requests\Cookie\Jar', 'WpOrg\Requests\Iri', 'WpOrg\Requests\Port',
        'WpOrg\Requests\IdnaEncoder', 'WpOrg\Requests\Capability', 'WpOrg\Requests\Transport\Curl',
        'WpOrg\Requests\Response', 'WpOrg\Requests\Response\Headers',
    ];
    /** The seconds that children get for their shutdown work when the worker has died. */
    private const GRACE = 2;

    private static array $inherited = [];

    /** @var array<int, true> */
    private array $children = [];

    public function __construct(private readonly Channel $channel)
    {
    }

    /** Has the site's connections closed, which a child must not share. If that is not enough, says why. */
    public static function prepare(\Closure $disconnect): ?string
    {
        if ($missing = array_filter(self::NEEDED, static fn (string $function): bool => !function_exists($function))) {
            return 'PHP lacks ' . current($missing);
        }
        if (!ObjectCache::canEmpty()) {
            return 'the object cache cannot be emptied';
        }
        if (count(@scandir('/proc/self/task') ?: []) !== 3) {
            return 'PHP runs several threads, or may not read /proc';
        }
        array_map(class_exists(...), self::COMMON_CLASSES);
        $disconnect();
        gc_collect_cycles();
        return array_diff(self::connections(), self::$inherited) === []
            ? null
            : 'the site keeps a connection open that the worker cannot open again';
    }

    /** Returns only in a child, which then speaks through a channel of its own. */
    public function serve(): void
    {
        $handlers = [SIGCHLD => pcntl_signal_get_handler(SIGCHLD), SIGPWR => SIG_DFL];
        pcntl_signal(SIGCHLD, static fn (): null => null); // it only has to interrupt the wait
        pcntl_signal(SIGPWR, $this->end(...)); // what Linux sends when the worker dies
        pcntl_signal(SIGTERM, SIG_DFL);
        Host::call('set_time_limit', 0);

        do {
            $this->reap();
        } while (!$this->channel->awaitRequest() || ($address = $this->fork()) === null);

        foreach ($handlers as $signal => $handler) {
            pcntl_signal($signal, $handler);
        }
        posix_setpgid(0, 0);
        mt_srand(); // or all children would draw the same numbers
        $this->channel->moveTo($address);
        Ending::onSignal($this->channel);
    }

    /** Answers one request. In the child it returns the address of its channel. */
    private function fork(): ?string
    {
        $request = $this->channel->receive() ?? $this->end();
        $pid = @pcntl_fork();
        if ($pid === 0) {
            $this->children = [];
            return $request['address'];
        }
        if ($pid > 0) {
            $this->children[$pid] = true;
        }
        $this->channel->send(['forked' => $pid]);
        return null;
    }

    private function reap(): void
    {
        while (($pid = pcntl_waitpid(-1, $status, WNOHANG)) > 0) {
            unset($this->children[$pid]);
            $this->channel->send(['exited' => $pid, 'status' => $status]);
        }
    }

    /** The site's shutdown hooks are not run here: each child runs them. */
    private function end(): never
    {
        $signal = function (int $signal): void {
            foreach (array_keys($this->children) as $pid) {
                posix_kill(-$pid, $signal) || posix_kill($pid, $signal);
            }
        };
        $signal(SIGTERM);
        for ($until = microtime(true) + self::GRACE; microtime(true) < $until; Host::call('usleep', 10000)) {
            if (pcntl_waitpid(-1, $status, WNOHANG) < 0) {
                break;
            }
        }
        $signal(SIGKILL);
        Ending::atOnce();
    }

    /** Notes what was open before the site booted: the worker's pipes, and whatever its own parent left open. */
    public static function noteInherited(): void
    {
        self::$inherited = self::connections();
    }

    private static function connections(): array
    {
        if (!function_exists('readlink') || !function_exists('scandir')) {
            return [];
        }
        $target = static fn (string $descriptor): string => (string) @readlink("/proc/self/fd/$descriptor");
        return preg_grep('/^(socket|pipe|anon_inode):/', array_map($target, @scandir('/proc/self/fd') ?: []));
    }
}
