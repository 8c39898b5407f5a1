<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\ExecutionContext;
use Queuety\Queuety;
use Queuety\RateLimiter;

/** Connects the plugin's rate limiter, as handlers see it, with the limits of the fleet. */
final class Limits
{
    private readonly array $atBoot;
    private readonly DispatchLimits $dispatchLimits;

    public function __construct(private readonly Channel $channel)
    {
        $this->atBoot = DispatchLimits::registered();
        $questions = ['is_registered' => 'bool', 'is_limited' => 'bool', 'time_until_available' => 'int'];
        $questions['record'] = 'void';
        if (DispatchLimits::canOverride(RateLimiter::class, $questions)) {
            $this->answerFromTheFleet();
        }
        $this->dispatchLimits = new DispatchLimits();
        $this->dispatchLimits->watchDispatches();
        $this->dispatchLimits->endBoot();
    }

    /** Returns each limit that was registered while the site booted, as [max, seconds]. */
    public function atBoot(): array
    {
        return array_map(static fn (array $limit): array => [$limit['max'], $limit['window']], $this->atBoot);
    }

    /** Stores the limits that a job has registered, and forgets them here, as the end of a request would. */
    public function afterJob(): void
    {
        $this->dispatchLimits->endRequest();
        (new \ReflectionProperty(RateLimiter::class, 'limits'))->setValue(Queuety::rate_limiter(), $this->atBoot);
    }

    public function ask(string $handler): array
    {
        $this->dispatchLimits->storeRegistered();
        $this->channel->send(['question' => ['handler' => $handler, 'asker' => ExecutionContext::job_id()]]);
        $usage = $this->channel->receive()['usage'] ?? ['error' => 'the worker is stopping'];
        if (isset($usage['error'])) {
            throw new \RuntimeException("Could not read the rate limit of $handler: {$usage['error']}");
        }
        return $usage;
    }

    private function answerFromTheFleet(): void
    {
        // phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are the plugin's
        $limiter = new class ($this) extends RateLimiter {
            /** Names that the site counts by hand, which need not be handlers. The plugin's own count goes on for them. */
            private array $recorded = [];

            public function __construct(private readonly Limits $fleet)
            {
            }

            public function record(mixed ...$arguments): void
            {
                $this->recorded[current($arguments)] = true;
                parent::record(...$arguments);
            }

            public function is_registered(mixed ...$arguments): bool
            {
                return parent::is_registered(...$arguments) || $this->fleet->ask(current($arguments))['registered'];
            }

            public function is_limited(mixed ...$arguments): bool
            {
                $name = current($arguments);
                return (isset($this->recorded[$name]) && parent::is_limited($name))
                    || $this->fleet->ask($name)['limited'];
            }

            public function time_until_available(mixed ...$arguments): int
            {
                $name = current($arguments);
                $byHand = isset($this->recorded[$name]) ? parent::time_until_available($name) : 0;
                return max($byHand, $this->fleet->ask($name)['seconds']);
            }
        };
        // phpcs:enable
        DispatchLimits::replaceService('rate_limiter', $limiter);
    }
}
