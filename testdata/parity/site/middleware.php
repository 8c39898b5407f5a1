<?php

// Middleware, and job classes that pick theirs by name.

namespace Scn;

use Queuety\Contracts;
use Queuety\Middleware as Mw;

class Wrap implements Contracts\Middleware
{
    public function __construct(private string $mode)
    {
    }
    public function handle(object $job, \Closure $next): void
    {
        trace("mw $this->mode before");
        if ($this->mode === 'skip') {
            return;
        }
        if ($this->mode === 'throw-before') {
            throw new \RuntimeException('refused by middleware');
        }
        try {
            $next($job);
        } catch (\Throwable $e) {
            if ($this->mode !== 'swallow') {
                throw $e;
            }
        }
        trace("mw $this->mode after", $this->mode === 'peek' ? own_row('status') : null);
        if ($this->mode === 'twice') {
            $next($job);
        }
        if ($this->mode === 'throw-after') {
            throw new \RuntimeException('late middleware failure');
        }
    }
}
class Wrapped extends Task
{
    public int $tries = 2;
    public function __construct(public string $tag, public int $fail = 0, public array $with = [])
    {
    }
    public function middleware(): array
    {
        return array_map(fn($m) => match ($m) {
            'unique' => new Mw\UniqueJob('scn-unique-' . $this->tag),
            'overlap' => new Mw\WithoutOverlapping('scn-overlap-' . $this->tag, 600),
            'throttle' => new Mw\ThrottlesExceptions(2, 10),
            'rate' => new Mw\RateLimited(4, 3600),
            'timeout' => new Mw\Timeout(1),
            'broken' => throw new \LogicException('no middleware today'),
            'junk' => new \stdClass(),
            default => new Wrap($m),
        }, $this->with);
    }
}
class SlowWrapped extends Slow
{
    public int $timeout = 3600;
    public function middleware(): array
    {
        return [new Mw\Timeout(1)];
    }
}
