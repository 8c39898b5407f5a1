<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Connection;
use Queuety\Queuety;

/** A booted process that runs no jobs, but forks those that do. It reports their ends, and takes them along at its own. */
final class ForkServer
{
    private static array $inherited = [];

    /** @var array<int, true> */
    private array $children = [];

    public function __construct(private readonly Channel $channel, private readonly bool $hasPlugin)
    {
    }

    /** Closes the database connections, which a child must not share. If that is not enough, says why and opens them again. */
    public function prepare(): ?string
    {
        global $wpdb;
        $needed = ['pcntl_fork', 'pcntl_waitpid', 'pcntl_signal', 'pcntl_async_signals', 'posix_setpgid', 'posix_kill'];
        $needed = [...$needed, 'stream_socket_client', 'stream_select', 'readlink', 'scandir'];
        if ($missing = array_filter($needed, static fn (string $function): bool => !function_exists($function))) {
            return 'PHP lacks ' . current($missing);
        }
        if (!ObjectCache::canEmpty()) {
            return 'the object cache cannot be emptied';
        }
        if (count(@scandir('/proc/self/task') ?: []) !== 3) {
            return 'PHP runs several threads, or may not read /proc';
        }
        $wpdb->close();
        if ($this->hasPlugin) {
            (new \ReflectionProperty(Connection::class, 'pdo'))->setValue(Queuety::connection(), null);
        }
        gc_collect_cycles();
        if (array_diff(self::connections(), self::$inherited) !== []) {
            $wpdb->db_connect(false);
            return "the site keeps a connection open that cannot be opened again, such as an object cache's";
        }
        return null;
    }

    /** Returns only in a child, which then speaks through a channel of its own. */
    public function serve(): void
    {
        $wasAsync = pcntl_async_signals(true);
        $handlers = [SIGCHLD => pcntl_signal_get_handler(SIGCHLD), SIGPWR => SIG_DFL];
        pcntl_signal(SIGCHLD, static fn (): null => null); // it only has to interrupt the wait
        pcntl_signal(SIGPWR, $this->end(...)); // what Linux sends when the worker dies
        ini_set('max_execution_time', '0');

        do {
            $this->reap();
        } while (!$this->channel->awaitRequest() || ($address = $this->fork()) === null);

        foreach ($handlers as $signal => $handler) {
            pcntl_signal($signal, $handler);
        }
        pcntl_async_signals($wasAsync);
        posix_setpgid(0, 0);
        mt_srand(); // or all children would draw the same numbers
        $this->channel->moveTo($address);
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
        foreach (array_keys($this->children) as $pid) {
            posix_kill(-$pid, SIGKILL) || posix_kill($pid, SIGKILL);
        }
        posix_kill(getmypid(), SIGKILL);
        exit(1);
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
