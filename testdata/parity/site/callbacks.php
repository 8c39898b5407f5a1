<?php

// Callbacks of chains and batches.

namespace Scn;

class Catch0
{
    public function handle(): void
    {
        trace('chain-catch 0');
    }
}
class Catch1
{
    public function handle(\Queuety\Job $j): void
    {
        trace('chain-catch 1', [$j->id, $j->status->value, $j->attempts]);
    }
}
class Catch2
{
    public function handle(\Queuety\Job $j, \Throwable $e): void
    {
        trace('chain-catch 2', [$j->id, $e::class, $e->getMessage(), $j->payload]);
    }
}
class Then
{
    public function handle(\Queuety\Batch $b): void
    {
        $seen = [$b->id, $b->pending_jobs, $b->failed_job_ids, $b->finished(), $b->cancelled()];
        trace('batch ' . static::class, $seen);
    }
}
class Caught extends Then
{
}
class Last extends Then
{
}
class ThenThrows extends Then
{
    public function handle(\Queuety\Batch $b): void
    {
        parent::handle($b);
        throw new \LogicException('from then');
    }
}
class Catch3
{
    public function handle($job, $error, $more = 'default'): void
    {
        trace('chain-catch 3', [$job->id, $more]);
    }
}
class CatchVariadic
{
    public function handle(...$all): void
    {
        trace('chain-catch variadic', count($all));
    }
}
class CatchThrows
{
    public function handle(): void
    {
        trace('chain-catch throws');
        throw new \LogicException();
    }
}
class CatchSeesJob
{
    public function handle(\Queuety\Job $j): void
    {
        trace('caught job', [$j->handler, $j->queue, $j->priority, $j->max_attempts, $j->depends_on, $j->failed_at]);
    }
}
class ThenBare
{
    public function handle(): void
    {
        trace('batch bare', func_num_args());
    }
}
class ThenDispatches
{
    public function handle(): void
    {
        Task::dispatch('from-callback');
    }
}
