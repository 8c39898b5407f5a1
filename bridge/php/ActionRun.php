<?php

declare(strict_types=1);

namespace QueuetyWorker;

use ActionScheduler;

/** Has Action Scheduler's own runner run one action, and follows that through its hooks. */
final class ActionRun
{
    /** The event inside which actions run under wp-cron.php, and by which plugins tell that they do. */
    private const RUNNER_HOOK = 'action_scheduler_run_queue';
    private const MIGRATION_HOOK = 'action_scheduler/migration_hook';

    private static bool $isInQueue = false;
    private static ?self $current = null;

    /** The one that the runner has fetched. */
    private ?object $action = null;
    /** @var list<array{string, \Closure, int}> */
    private array $listeners = [];
    private bool $hasBegun = false;
    /** Set while the site hears that the callbacks have returned, when it can still fail the action. */
    private bool $isUnderReview = false;
    private bool $isEnding = false;
    private ?\Throwable $error = null;

    public function __construct(private readonly int $id, private readonly string $hook, private readonly int $claim)
    {
    }

    /** Throws what the action threw. */
    public function process(): void
    {
        self::beginQueue();
        $this->on('action_scheduler_begin_execute', PHP_INT_MAX, $this->awaitHook(...));
        $this->on('action_scheduler_after_execute', PHP_INT_MIN, $this->returned(...));
        $this->on('action_scheduler_after_execute', PHP_INT_MAX, $this->end(...));
        $this->on('action_scheduler_failed_execution', PHP_INT_MIN, $this->failed(...));
        self::$current = $this;
        try {
            ActionScheduler::runner()->process_action($this->id, Actions::CONTEXT);
        } catch (\InvalidArgumentException $deleted) {
            // A plugin may delete its completed actions as any run of the queue ends, before this one has recurred.
            $recurs = $this->isEnding && !$this->error && $this->action?->get_schedule()->is_recurring();
            $recurs ? ActionScheduler::factory()->repeat($this->action) : $this->error ??= $deleted;
        } finally {
            self::$current = null;
            array_map(static fn (array $listener): bool => remove_filter(...$listener), $this->listeners);
        }
        $this->error && throw $this->error;
    }

    /** Does what the runner's monitor does at a fatal error. That cannot, since the error is cleared before it looks. */
    public static function noteDeath(): void
    {
        [$run, $error] = [self::$current, error_get_last()];
        if ($run === null || $run->isEnding || Failure::ofFatalError() === null) {
            return;
        }
        $run->begin();
        $run->isUnderReview && Server::report(['returned' => false]);
        add_action('shutdown', static function () use ($run, $error): void {
            ActionScheduler::store()->mark_failure($run->id);
            do_action('action_scheduler_unexpected_shutdown', $run->id, $error);
        });
    }

    /** Ends the run of the queue that this process has been, if it has. */
    public static function endQueue(): void
    {
        if (self::$isInQueue) {
            $GLOBALS['wp_current_filter'] = [self::RUNNER_HOOK];
            do_action('action_scheduler_after_process_queue');
            $GLOBALS['wp_current_filter'] = [];
        }
    }

    /** A process is to the site what one run of the queue is. */
    private static function beginQueue(): void
    {
        $GLOBALS['wp_current_filter'][] = self::RUNNER_HOOK;
        CronOption::mergeWrites();
        if (!self::$isInQueue) {
            self::$isInQueue = true;
            $GLOBALS['wp_actions'][self::RUNNER_HOOK] = 1;
            \ActionScheduler_Compatibility::raise_memory_limit();
            do_action('action_scheduler_before_process_queue');
        }
    }

    private function listen(string $hook, int $priority, \Closure $listener): void
    {
        add_filter($hook, $listener, $priority, 2);
        $this->listeners[] = [$hook, $listener, $priority];
    }

    /** Listens for this action only, since its callback may run others. */
    private function on(string $hook, int $priority, \Closure $step): void
    {
        $this->listen($hook, $priority, fn (mixed $id, mixed $with = null) => (int) $id === $this->id && $step($with));
    }

    /** The run begins with its first callback, so that an outage before that consumes nothing. */
    private function awaitHook(): void
    {
        $keep = fn (object $action): object => $this->hasBegun ? $action : $this->action = $action;
        $this->listen('action_scheduler_stored_action_instance', PHP_INT_MAX, $keep);
        // A process that boots while the migration ends schedules it again, when it has no callback and nothing to do.
        $isLeftOver = $this->hook === self::MIGRATION_HOOK && \ActionScheduler_DataController::is_migration_complete();
        // Any other hook that has no callbacks must be seen to have none.
        if ($isLeftOver || has_action($this->hook)) {
            $this->listen($this->hook, PHP_INT_MIN, $this->begin(...));
        }
    }

    private function begin(): void
    {
        if (!$this->hasBegun) {
            $this->hasBegun = true;
            $action = $this->action ?? ActionScheduler::store()->fetch_action($this->id);
            Run::begin($this->hook, (string) wp_json_encode($action->get_args()), $this->id);
        }
    }

    private function returned(): void
    {
        $this->begin();
        $this->isUnderReview = true;
        Run::returned();
    }

    private function failed(\Throwable $error): void
    {
        $this->error = $error->getPrevious() ?? $error;
        $this->begin();
        $this->isUnderReview && Server::report(['returned' => false]);
        $this->end();
    }

    /** The runner is about to schedule the next instance, unless whoever took this worker for dead has. */
    private function end(): void
    {
        [$this->isUnderReview, $this->isEnding] = [false, true];
        $recurs = $this->claim && $this->action?->get_schedule()?->is_recurring();
        if ($recurs && (new ActionEnding($this->id, $this->claim))->hasRecurredElsewhere($this->action)) {
            (fn () => $this->schedule = new \ActionScheduler_NullSchedule())->call($this->action);
        }
    }
}
