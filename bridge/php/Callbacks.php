<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Config;
use Queuety\Exceptions\TimeoutException;
use Queuety\Job;
use Queuety\JobSerializer;
use Queuety\Queuety;

/** The code that runs because a job was buried or a batch has moved on. The plugin keeps its own versions private. */
final class Callbacks
{
    public const BURIAL_HOOK = 'queuety_worker_job_buried';

    /** Needs no plugin. */
    public static function fireBurialHook(array $request): array
    {
        ['job' => $job, 'cause' => $cause] = $request['burial'];
        $job['payload'] = (new Attempt(['job' => $job['id'], 'payload' => $request['payload']]))->arguments();
        self::quietly(static fn (): mixed => do_action(self::BURIAL_HOOK, $job, $cause));
        return [];
    }

    /** Runs a callback that Go has stored, unless its row has since been replaced by another with the same id. */
    public static function run(array $callback, string $payload): void
    {
        $attempt = new Attempt(['job' => $callback['job_id'], 'payload' => $payload]);
        if ($callback['kind'] !== 'burial') {
            Engine::within($attempt, static fn (): mixed => self::tellBatch($callback));
            return;
        }
        $row = Engine::jobRow($attempt->id);
        if (($row['created_at'] ?? null) !== $callback['created']) {
            return;
        }
        ['class' => $class, 'message' => $message] = $callback['failure'];
        $attempt->error = $class === TimeoutException::class
            ? new TimeoutException((int) preg_replace('/^\D+/', '', $message))
            : new \RuntimeException($message);
        if ($row['workflow_id'] !== null || $row['handler'] === '__queuety_state_machine_action') {
            self::tellEngine($row, $attempt, $callback['stale'] ?? false);
        } else {
            self::afterBurial($attempt, $row);
        }
    }

    /** Calls the job's failed(), then its chain's catch class. */
    public static function afterBurial(Attempt $attempt, array|false $row): void
    {
        if ($row === false) {
            return;
        }
        Engine::within($attempt, static function () use ($attempt, $row): void {
            self::quietly(static function () use ($attempt, $row): void {
                if ($attempt->instance === null && Queuety::registry()->is_job_class($row['handler'])) {
                    $attempt->instance = JobSerializer::deserialize($row['handler'], $attempt->payload);
                }
                if ($attempt->instance !== null && method_exists($attempt->instance, 'failed')) {
                    $attempt->instance->failed($attempt->error);
                }
            });
            $job = Engine::job(['failed_at' => null, 'error_message' => null] + $row, $attempt);
            self::call($attempt->payload['__chain_catch'] ?? null, $job, $attempt->error);
        });
    }

    private static function tellBatch(array $callback): void
    {
        $batch = Queuety::batch_manager()->find($callback['batch_id']);
        if ($batch?->created_at->format('Y-m-d H:i:s') === $callback['created']) {
            self::call($batch->options[$callback['kind']] ?? null, $batch);
        }
    }

    /** Tells a workflow or a state machine that Go has buried its job, whose process could not do so itself. */
    private static function tellEngine(array $row, Attempt $attempt, bool $stale): void
    {
        $message = $attempt->error->getMessage();
        if ($row['workflow_id'] === null) {
            [$machine, $state] = [$attempt->payload['machine_id'] ?? null, $attempt->payload['state_name'] ?? null];
            if (is_numeric($machine) && is_string($state)) {
                $runtime = ['job_id' => $attempt->id, 'queue' => $row['queue'], 'attempt' => (int) $row['attempts']];
                Queuety::machines()->fail_action((int) $machine, $state, $message, $runtime);
            }
            return;
        }
        $workflowId = (int) $row['workflow_id'];
        $failed = Engine::within($attempt, static fn (): bool => self::failStep($workflowId, $row, $message));
        if ($failed && !$stale) {
            Queuety::webhook_notifier()->notify('workflow.failed', [
                'workflow_id' => $workflowId,
                'job_id' => $attempt->id,
                'handler' => $row['handler'],
                'error_message' => $message,
            ]);
        }
    }

    /** Returns whether the whole workflow has failed. */
    private static function failStep(int $workflowId, array $row, string $message): bool
    {
        $workflows = Queuety::workflow_manager();
        $step = $workflows->get_state($workflowId)['_steps'][(int) $row['step_index']] ?? null;
        if (!is_array($step) || ($step['type'] ?? '') !== 'for_each') {
            $workflows->fail($workflowId, (int) $row['id'], $message);
            return true;
        }
        // The engine counts a failed item only if it buries the job itself. If we die between, the job goes stale.
        $jobs = Engine::table(Config::table_jobs());
        Queuety::connection()->pdo()
            ->prepare("UPDATE $jobs SET status = 'processing', reserved_at = NOW()
                WHERE id = :id AND status = 'buried'")
            ->execute(['id' => $row['id']]);
        return $workflows->handle_for_each_terminal_failure($workflowId, (int) $row['id'], $message);
    }

    /** Calls handle() on a new object of the class. A chain's catch gets only as many arguments as it declares. */
    private static function call(mixed $class, object ...$arguments): void
    {
        self::quietly(static function () use ($class, $arguments): void {
            if (is_string($class) && class_exists($class) && method_exists($class, 'handle')) {
                $declared = (new \ReflectionMethod($class, 'handle'))->getNumberOfParameters();
                $count = $arguments[0] instanceof Job ? $declared : 1;
                (new $class())->handle(...array_slice($arguments, 0, $count));
            }
        });
    }

    /** As in the plugin, what a callback throws changes nothing. */
    private static function quietly(\Closure $callback): void
    {
        try {
            $callback();
        } catch (\Throwable $error) {
            Host::call('error_log', 'A callback threw ' . $error::class . ': ' . $error->getMessage());
        }
    }
}
