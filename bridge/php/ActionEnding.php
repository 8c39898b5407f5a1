<?php

declare(strict_types=1);

namespace QueuetyWorker;

use ActionScheduler;
use ActionScheduler_Store as Store;

/**
 * Gives an action its last status and its one next instance, although its own process and another may both try.
 * They take turns under a lock, and the other leaves the action unclaimed.
 */
final class ActionEnding
{
    private const LOCK_SECONDS = 3;

    /** The claim is zero with a custom store. */
    public function __construct(private readonly int $id, private readonly int $claim)
    {
    }

    /** For the action's own process. */
    public function hasRecurredElsewhere(object $action): bool
    {
        return !$this->lockIfClaimed() && $this->hasNextInstance($action);
    }

    /** For the other. The cause is null if the callbacks have returned. */
    public function settle(?string $cause, bool $isWorkersFault): void
    {
        $store = ActionScheduler::store();
        if (!$this->lockIfClaimed() || ($status = $this->status()) === null || $status === Store::STATUS_PENDING) {
            return;
        }
        $fails = $cause !== null && $status === Store::STATUS_RUNNING;
        if ($fails) {
            $store->mark_failure($this->id);
        } elseif ($cause === null && in_array($status, [Store::STATUS_RUNNING, Store::STATUS_FAILED], true)) {
            $store->mark_complete($this->id);
        }
        $action = $store->fetch_action($id = $this->id);
        Actions::checkLastQuery();
        try {
            $fails && do_action('action_scheduler_failed_execution', $id, new \Exception($cause), Actions::CONTEXT);
        } finally {
            if ($action->get_schedule()?->is_recurring() && !$this->hasNextInstance($action)) {
                $this->recur($action, $isWorkersFault);
            }
        }
        $store->unclaim_action($id);
    }

    /** The runner ends the series of a hook that has failed five times in a row, as one worker's death can make it. */
    private function recur(object $action, bool $isWorkersFault): void
    {
        [$id, $filter] = [$this->id, 'action_scheduler_recurring_action_is_consistently_failing'];
        $excuse = static fn (mixed $isFailing): bool => $isFailing && !$isWorkersFault;
        add_filter($filter, $excuse, PHP_INT_MIN);
        try {
            (fn () => $this->schedule_next_instance($action, $id))->call(ActionScheduler::runner());
        } finally {
            remove_filter($filter, $excuse, PHP_INT_MIN);
        }
    }

    private function lockIfClaimed(): bool
    {
        Actions::lock("action $this->id", self::LOCK_SECONDS);
        $holder = $this->claim ? (int) ActionScheduler::store()->get_claim_id($this->id) : 0;
        Actions::checkLastQuery();
        return $holder === $this->claim;
    }

    /** Returns null if it has been deleted. */
    private function status(): ?string
    {
        try {
            return ActionScheduler::store()->get_status($this->id);
        } catch (\InvalidArgumentException) {
            return null;
        } finally {
            Actions::checkLastQuery();
        }
    }

    /** One that has since been canceled counts. A retry, which is a single action, does not. */
    private function hasNextInstance(object $action): bool
    {
        $store = ActionScheduler::store();
        $query = ['hook' => $action->get_hook(), 'args' => $action->get_args(), 'group' => $action->get_group()];
        $latest = $store->query_actions($query + ['orderby' => 'date', 'order' => 'DESC', 'per_page' => 20]);
        Actions::checkLastQuery();
        foreach (array_filter($latest, fn (mixed $id): bool => $id > $this->id) as $id) {
            $later = $store->fetch_action($id);
            $isCanceled = $later instanceof \ActionScheduler_CanceledAction;
            if (($isCanceled || $later->get_schedule()?->is_recurring()) && $later->get_group() === $query['group']) {
                return true;
            }
        }
        return false;
    }
}
