<?php

declare(strict_types=1);

namespace QueuetyWorker;

/**
 * The process that holds the OPcache and no site, and forks those that boot one.
 * It reports their ends, and takes them along at its own.
 */
final class ForkServer
{
    private const NEEDED = [
        'pcntl_fork', 'pcntl_waitpid', 'pcntl_signal', 'pcntl_async_signals',
        'posix_setpgid', 'posix_getpid', 'posix_kill', 'stream_socket_client', 'stream_select',
    ];
    /** The seconds that children get for their shutdown work when the worker has died. */
    private const GRACE = 2;

    /** @var array<int, true> */
    private array $children = [];

    public function __construct(private readonly Channel $channel)
    {
    }

    /** Says why this PHP cannot fork, if so. */
    public static function refusal(): ?string
    {
        if ($missing = array_filter(self::NEEDED, static fn (string $function): bool => !function_exists($function))) {
            return 'PHP lacks ' . current($missing);
        }
        return count(@Host::call('scandir', '/proc/self/task') ?: []) > 3 ? 'PHP runs several threads' : null;
    }

    /** Returns only in a child, which then speaks through a channel of its own. */
    public function serve(): void
    {
        pcntl_async_signals(true);
        pcntl_signal(SIGCHLD, static fn (): null => null); // it only has to interrupt the wait
        pcntl_signal(SIGPWR, $this->end(...)); // what Linux sends when the worker dies
        Host::call('set_time_limit', 0);

        do {
            $this->reap();
        } while (!$this->channel->awaitRequest() || ($address = $this->fork()) === null);

        pcntl_signal(SIGCHLD, SIG_DFL);
        pcntl_signal(SIGPWR, SIG_DFL);
        posix_setpgid(0, 0);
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
}
