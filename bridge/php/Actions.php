<?php

declare(strict_types=1);

namespace QueuetyWorker;

use ActionScheduler;
use ActionScheduler_Store as Store;

/** Has Action Scheduler's own store and runner claim and run its actions. */
final class Actions
{
    /** Its log says "action started via" this. */
    private const CONTEXT = 'queuety-worker';
    /** The event inside which actions run under wp-cron.php, and by which plugins tell that they do. */
    private const RUNNER_HOOK = 'action_scheduler_run_queue';

    private static bool $hasBegun = false;
    private static ?\Throwable $error = null;
    private static ?object $executed = null;

    /** @return array{hooks?: list<array<string, string>>, table?: string, absent?: bool} */
    public static function claim(int $most): array
    {
        if (!self::isPresent()) {
            return ['absent' => true];
        }
        global $wpdb;
        $store = ActionScheduler::store();
        $claim = $store->stake_claim($most);
        if (!$claim->get_id()) {
            throw new \RuntimeException('Action Scheduler cannot store a claim.'); // and lists all that are unclaimed
        }
        $table = self::where()['table'];
        // Through the store, each name costs a query.
        $query = "SELECT action_id, hook FROM $table WHERE claim_id = " . (int) $claim->get_id();
        $names = $table ? array_column($wpdb->get_results($query), 'hook', 'action_id') : [];
        $hooks = [];
        foreach ($claim->get_actions() as $id) {
            $name = ($names[$id] ?? $store->fetch_action($id)->get_hook()) ?: '(unknown)';
            $hooks[] = ['id' => "$id", 'name' => $name, 'group' => "{$claim->get_id()}"];
        }
        $hooks || $store->release_claim($claim);
        return ['hooks' => $hooks, 'table' => $table];
    }

    /** @return array{table?: string, absent?: bool} */
    public static function where(): array
    {
        if (!self::isPresent()) {
            return ['absent' => true];
        }
        $store = ActionScheduler::store();
        $isOwn = in_array($store::class, ['ActionScheduler_DBStore', 'ActionScheduler_HybridStore'], true);
        return ['table' => $isOwn ? $GLOBALS['wpdb']->actionscheduler_actions : ''];
    }

    /** Returns false if the claim has been lost, and throws what the action threw. */
    public static function run(string $id, string $claim): bool
    {
        if ((string) ActionScheduler::store()->get_claim_id((int) $id) !== $claim) {
            return false;
        }
        $GLOBALS['wp_current_filter'][] = self::RUNNER_HOOK;
        self::begin();
        self::$error = self::$executed = null;
        try {
            ActionScheduler::runner()->process_action((int) $id, self::CONTEXT);
        } catch (\InvalidArgumentException $deleted) {
            // A plugin may delete its completed actions as any run of the queue ends, before this one has recurred.
            $recurs = self::$error === null && self::$executed?->get_schedule()->is_recurring();
            $recurs ? ActionScheduler::factory()->repeat(self::$executed) : throw $deleted;
        }
        return self::$error ? throw self::$error : true;
    }

    /**
     * Fails or frees the actions that no process saw to their end, unclaims the slow ones, and releases the claims.
     *
     * @param ?list<array{id: string, group: string, failure: array<string, string>, slow: bool}> $endings
     * @param ?list<string> $claims
     */
    public static function settle(?array $endings, ?array $claims): void
    {
        if (!self::isPresent()) {
            return;
        }
        $store = ActionScheduler::store();
        foreach ($endings ?? [] as ['id' => $id, 'group' => $claim, 'failure' => $failure, 'slow' => $isSlow]) {
            $holder = (string) $store->get_claim_id((int) $id);
            try {
                $status = $store->get_status((int) $id);
            } catch (\InvalidArgumentException $deleted) {
                $status = $GLOBALS['wpdb']->last_error ? throw $deleted : null;
            }
            $isWaiting = $status === Store::STATUS_PENDING && $holder === $claim && !$isSlow;
            $isRunning = $status === Store::STATUS_RUNNING && in_array($holder, [$claim, '0', ''], true);
            // An error in the hooks that lead up to an action would come again at each try.
            $isBlameless = in_array($failure['class'], ['', 'QueuetyWorker\ProcessDied'], true);
            if (($isWaiting && $isBlameless) || ($isRunning && $isSlow)) {
                $store->unclaim_action((int) $id);
            } elseif ($isWaiting || ($isRunning && $failure['class'] !== '')) {
                self::fail((int) $id, $failure['message']);
            }
        }
        foreach ($claims ?? [] as $claim) {
            $store->release_claim(new \ActionScheduler_ActionClaim($claim, []));
        }
    }

    /** A run with no batch deletes old actions, frees stale claims and fails the actions of dead runners. */
    public static function clean(): void
    {
        if (!self::isPresent()) {
            return;
        }
        $none = static fn (): int => 0;
        add_filter('action_scheduler_queue_runner_concurrent_batches', $none, PHP_INT_MAX);
        try {
            ActionScheduler::runner()->run(self::CONTEXT);
        } finally {
            remove_filter('action_scheduler_queue_runner_concurrent_batches', $none, PHP_INT_MAX);
        }
    }

    /** Returns null if the site has no Action Scheduler. */
    public static function overdue(int $seconds): ?int
    {
        if (!self::isPresent()) {
            return null;
        }
        $query = ['status' => Store::STATUS_PENDING, 'date' => as_get_datetime_object(time() - $seconds)];
        return (int) ActionScheduler::store()->query_actions($query, 'count');
    }

    /** Ends the run of the queue that this process has been, if it has. */
    public static function finish(): void
    {
        if (self::$hasBegun) {
            $GLOBALS['wp_current_filter'] = [self::RUNNER_HOOK];
            do_action('action_scheduler_after_process_queue');
            $GLOBALS['wp_current_filter'] = [];
        }
    }

    private static function isPresent(): bool
    {
        return class_exists(ActionScheduler::class, false) && method_exists(ActionScheduler::class, 'runner');
    }

    /** A process is to the site what one run of the queue is. */
    private static function begin(): void
    {
        CronOption::mergeWrites();
        if (self::$hasBegun) {
            return;
        }
        self::$hasBegun = true;
        $GLOBALS['wp_actions'][self::RUNNER_HOOK] = 1;
        add_action('action_scheduler_failed_execution', static function (mixed $id, \Throwable $error): void {
            self::$error = $error->getPrevious() ?? $error;
        }, 10, 2);
        add_action('action_scheduler_after_execute', static function (mixed $id, object $action): void {
            self::$executed = $action;
        }, 10, 2);
        \ActionScheduler_Compatibility::raise_memory_limit();
        do_action('action_scheduler_before_process_queue');
    }

    /** Does what the runner does when an action throws, so that one which recurs goes on too. */
    private static function fail(int $id, string $cause): void
    {
        $action = ActionScheduler::store()->fetch_action($id);
        ActionScheduler::store()->mark_failure($id);
        if ($action->get_schedule()?->is_recurring()) {
            (fn () => $this->schedule_next_instance($action, $id))->call(ActionScheduler::runner());
        }
        do_action('action_scheduler_failed_execution', $id, new \Exception($cause), self::CONTEXT);
    }
}
