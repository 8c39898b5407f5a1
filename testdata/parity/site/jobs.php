<?php

// Job classes.

namespace Scn;

use Queuety\Contracts;

enum Tier: string
{
    case Free = 'free';
    case Gold = 'gold';
}
enum Level: int
{
    case One = 1;
    case Two = 2;
}

class Task implements Contracts\Job
{
    use \Queuety\Dispatchable;

    public array $backoff = [0];
    public function __construct(public string $tag, public int $fail = 0)
    {
    }
    public function handle(): void
    {
        work($this->tag, $this->fail);
    }
    public function failed(\Throwable $e): void
    {
        trace("failed-hook $this->tag", [$e::class, $e->getMessage(), own_row('status')]);
    }
}
class TwoTries extends Task
{
    public int $tries = 2;
}
class Stepped extends Task
{
    public int $tries = 5;
    public array $backoff = [0, 0, 700];
}
class MaxExceptions extends Task
{
    public int $tries = 3;
    public int $max_exceptions = 1;
}
class Grouped extends Task
{
    public string $concurrency_group = 'api';
    public int $concurrency_limit = 1;
    public int $cost_units = 3;
}
class BadFailedHook extends Task
{
    public int $tries = 1;
    public function failed(\Throwable $e): void
    {
        trace('failed-hook throws');
        throw new \LogicException('from the hook');
    }
}
class Stateful extends Task
{
    public int $tries = 1;
    private string $progress = 'fresh';
    public function handle(): void
    {
        $this->progress = 'half way';
        parent::handle();
    }
    public function failed(\Throwable $e): void
    {
        trace('failed-hook sees', $this->progress);
    }
}
class Slow extends Task
{
    public int $tries = 1;
    public int $timeout = 1;
    public function handle(): void
    {
        trace("slow start $this->tag");
        for ($i = 0; $i < 3000; $i++) {
            usleep(100000);
        }
        trace("slow end $this->tag");
    }
}
class Typed implements Contracts\Job
{
    use \Queuety\Dispatchable;

    public int $tries = 1;
    public string $note = 'unset';
    public function __construct(
        public Tier $tier,
        public ?Level $level = null,
        public array $list = [],
        public float $price = 0.5,
    ) {
    }
    public function handle(): void
    {
        $types = array_map('get_debug_type', $this->list);
        trace('typed', [$this->tier->name, $this->level?->name, $types, $this->price, $this->note]);
    }
}
class SiteBackoff extends Task
{
    public array $backoff = [];
}
class ZeroTries extends Task
{
    public int $tries = 0;
}
class TriesOnInstance extends TwoTries
{
    public function __construct(string $tag, int $fail)
    {
        parent::__construct($tag, $fail);
        $this->tries = 4;
    }
}
class HookDispatches extends TwoTries
{
    public function failed(\Throwable $e): void
    {
        \Queuety\Heartbeat::beat(['from' => 'hook']);
        trace('failed-hook context', \Queuety\ExecutionContext::payload());
        Task::dispatch('from-hook');
    }
}
