<?php

declare(strict_types=1);

namespace QueuetyWorker;

use ActionScheduler;
use ActionScheduler_Store as Store;

/** What Go asks of Action Scheduler. */
final class Actions
{
    /** Its log says "action started via" this. */
    public const CONTEXT = 'queuety-worker';
    private const USUAL_ORDER = 'ORDER BY priority ASC, attempts ASC, scheduled_date_gmt ASC, action_id ASC';
    /** A custom store is asked for this many of its due actions. */
    private const MOST_LISTED = 5000;
    private const MOST_PASSED_OVER = 100;

    /** @var array<int, array> the last answer of due(), since each action costs a query */
    private static array $listed = [];

    /** @return array the setup of package actions */
    public static function where(): array
    {
        if (!self::isPresent()) {
            return ['absent' => true];
        }
        global $wpdb;
        $period = 10 * (fn () => $this->get_time_limit())->call(ActionScheduler::runner());
        $settings = [
            'batches' => (int) min(ActionScheduler::runner()->get_allowed_concurrent_batches(), 1 << 20),
            'failure_period' => (int) apply_filters('action_scheduler_failure_period', $period),
            'timeout_period' => (int) apply_filters('action_scheduler_timeout_period', $period),
            'utc_offset' => current_datetime()->getOffset(),
        ];
        if (!in_array(ActionScheduler::store()::class, ['ActionScheduler_DBStore', 'ActionScheduler_HybridStore'])) {
            return $settings;
        }
        $order = (string) apply_filters('action_scheduler_claim_actions_order_by', self::USUAL_ORDER, 0, []);
        return $settings + [
            'table' => $wpdb->actionscheduler_actions,
            'claims_table' => $wpdb->actionscheduler_claims,
            'groups_table' => $wpdb->actionscheduler_groups,
            'options_table' => $wpdb->options,
            'priority' => method_exists('ActionScheduler_Action', 'get_priority') ? 'priority' : '0',
            'filter' => self::claimFilter(),
            'order_by' => $order === self::USUAL_ORDER ? '' : str_replace('%%', '%', trim($order)),
        ];
    }

    /** @return list<array{id: int, hook: string, group: string, priority: int, at: int}> those of a custom store */
    public static function due(): array
    {
        if (!self::isPresent()) {
            return [];
        }
        $query = ['status' => Store::STATUS_PENDING, 'date' => as_get_datetime_object(), 'claimed' => false];
        $query['per_page'] = self::MOST_LISTED;
        $ids = array_map(intval(...), ActionScheduler::store()->query_actions($query));
        $describe = static fn (int $id): array => self::$listed[$id] ?? self::describe($id);
        return array_values(self::$listed = array_combine($ids, array_map($describe, $ids)));
    }

    /**
     * Runs an action of a claim, and throws what it threw. A custom store has no claim yet.
     *
     * @return string if the hook is not fired, why: "absent", "gone", or "taken" if it is to be tried again
     */
    public static function run(int $id, string $hook, string $group, int $claim): string
    {
        if (!self::isPresent()) {
            return 'absent';
        } elseif ($claim === 0) {
            return self::runNext($hook, $group);
        }
        $isOurs = (int) ActionScheduler::store()->get_claim_id($id) === $claim;
        self::checkLastQuery();
        $isOurs && (new ActionRun($id, $hook, $claim))->process();
        return 'gone';
    }

    /** Runs a retry as a new action, which no other runner ever sees unclaimed. */
    public static function retry(string $arguments, string $hook, string $group, int $claim): string
    {
        if (!self::isPresent()) {
            return 'absent';
        }
        global $wpdb;
        $arguments = (array) json_decode($arguments, true);
        $claim && $wpdb->query('START TRANSACTION');
        $id = (int) ActionScheduler::factory()->single($hook, $arguments, time(), $group);
        if ($claim) {
            $times = ['last_attempt_gmt' => current_time('mysql', true), 'last_attempt_local' => current_time('mysql')];
            $wpdb->update($wpdb->actionscheduler_actions, ['claim_id' => $claim] + $times, ['action_id' => $id]);
            self::checkLastQuery();
            $wpdb->query('COMMIT');
        }
        (new ActionRun($id, $hook, $claim))->process();
        return 'taken';
    }

    /**
     * Ends the actions that their own process may not have. Doing so again changes nothing.
     *
     * @param list<array{id: int, cause: ?string, is_workers_fault: bool}> $endings
     */
    public static function settle(int $claim, array $endings): void
    {
        self::isPresent() || throw new \RuntimeException('The site has lost its Action Scheduler.');
        foreach ($endings as ['id' => $id, 'cause' => $cause, 'is_workers_fault' => $isWorkersFault]) {
            (new ActionEnding($id, $claim))->settle($cause, $isWorkersFault);
        }
    }

    /** A run with no batch frees stale claims, and fails the actions of dead runners. */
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

    /** Has the site's cleaner delete old actions, unless another worker is at it, and returns their number. */
    public static function purge(int $most): int
    {
        if (!self::isPresent() || !self::lock('purge', 0)) {
            return 0;
        }
        $cleaner = clone (fn () => $this->cleaner)->call(ActionScheduler::runner());
        (fn () => $this->batch_size = $most)->call($cleaner);
        return count((array) $cleaner->delete_old_actions());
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

    /** Takes a lock of this site's, which lasts until Go has its answer. */
    public static function lock(string $name, int $seconds): bool
    {
        // Where the server has no such locks, the work goes on without.
        return $GLOBALS['wpdb']->get_var("SELECT GET_LOCK('" . self::lockName($name) . "', $seconds)") !== '0';
    }

    /** To a store, a query that has failed is one that has found nothing. */
    public static function checkLastQuery(): void
    {
        $error = $GLOBALS['wpdb']->last_error;
        $error && throw new \RuntimeException("Action Scheduler's query failed: $error");
    }

    private static function lockName(string $name): string
    {
        return 'queuety-worker ' . md5(DB_NAME . " {$GLOBALS['wpdb']->prefix} $name");
    }

    private static function isPresent(): bool
    {
        return class_exists(ActionScheduler::class, false) && method_exists(ActionScheduler::class, 'runner');
    }

    /** The condition for the hooks and groups to which the site has narrowed its runners. */
    private static function claimFilter(): string
    {
        global $wpdb;
        $store = ActionScheduler::store();
        $list = static function (string $filter) use ($store, $wpdb): string {
            $values = method_exists($store, 'get_claim_filter') ? $store->get_claim_filter($filter) : '';
            $quote = static fn (string $value): string => $wpdb->prepare('%s', $value);
            return $wpdb->remove_placeholder_escape(implode(', ', array_map($quote, (array) ($values ?: []))));
        };
        [$hooks, $only, $except] = [$list('hooks'), $list('group'), $list('exclude-groups')];
        $groups = "SELECT group_id FROM $wpdb->actionscheduler_groups WHERE slug IN (" . ($only ?: $except) . ')';
        return ($hooks ? " AND hook IN ($hooks)" : '')
            . ($only || $except ? ' AND group_id ' . ($only ? 'IN' : 'NOT IN') . " ($groups)" : '');
    }

    private static function describe(int $id): array
    {
        $action = ActionScheduler::store()->fetch_action($id);
        return [
            'id' => $id,
            'hook' => (string) $action->get_hook(),
            'group' => (string) $action->get_group(),
            'priority' => method_exists($action, 'get_priority') ? (int) $action->get_priority() : 0,
            'at' => ActionScheduler::store()->get_date($id)->getTimestamp(),
        ];
    }

    /** A store claims by hook, and not by id. So the actions of other groups are held until one of this group comes. */
    private static function runNext(string $hook, string $group): string
    {
        $store = ActionScheduler::store();
        $claims = [];
        self::lock('claim', 10); // or their own lines would meanwhile take later ones
        try {
            do {
                $claims[] = $claim = $store->stake_claim(1, null, [$hook]);
                $id = (int) current($claim->get_actions());
                $isFound = $id && $store->fetch_action($id)->get_group() === $group;
            } while ($id && !$isFound && count($claims) < self::MOST_PASSED_OVER);
            $isFound && array_pop($claims);
        } finally {
            array_map($store->release_claim(...), $claims);
            $GLOBALS['wpdb']->query("SELECT RELEASE_LOCK('" . self::lockName('claim') . "')");
        }
        if (!$isFound) {
            return $id ? 'taken' : 'gone';
        }
        try {
            (new ActionRun($id, $hook, 0))->process();
        } finally {
            $store->release_claim($claim);
        }
        return 'gone';
    }
}
