<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\PendingJob;
use Queuety\Queue;
use Queuety\Queuety;
use Queuety\RateLimiter;

/**
 * Stores the rate limits that the plugin keeps only in the calling process, where workers find them.
 *
 * This class is also the companion plugin, so it runs inside page requests. It therefore parses on any PHP that
 * WordPress runs on, checks the plugin's internals before it leans on them, and lets no error out.
 */
final class DispatchLimits
{
    /** The limits that a worker sees by booting the site itself, or null while the boot lasts. */
    private ?array $atBoot = null;
    /** What each handler's stored limit has been compared with in this request: [max, seconds]. */
    private array $checked = [];

    /** Puts a queue in the plugin's place that tells us of each job before it is inserted. */
    public function watchDispatches(): void
    {
        $this->safely(function (): void {
            $methods = ['dispatch' => 'int', 'batch' => 'array'];
            if (get_class(Queuety::queue()) !== Queue::class || !self::canOverride(Queue::class, $methods)) {
                return;
            }
            self::replaceService('queue', new class ($this) extends Queue {
                private DispatchLimits $queuetyWorkerLimits;

                public function __construct(DispatchLimits $limits)
                {
                    $this->queuetyWorkerLimits = $limits;
                }

                public function dispatch(mixed ...$arguments): int
                {
                    $this->queuetyWorkerLimits->beforeInsert($arguments['handler'] ?? $arguments[0] ?? null);
                    return parent::dispatch(...$arguments);
                }

                public function batch(mixed ...$arguments): array
                {
                    $this->queuetyWorkerLimits->storeRegistered();
                    return parent::batch(...$arguments);
                }
            });
        });
    }

    public function endBoot(): void
    {
        $this->safely(function (): void {
            // What a dispatch registered during the boot is no part of it.
            $this->atBoot = array_diff_key(self::registered(), $this->checked);
        });
    }

    public function endRequest(): void
    {
        $this->storeRegistered();
        $this->checked = [];
    }

    /** Stores the limits that have been registered since the boot. */
    public function storeRegistered(): void
    {
        $this->safely(function (): void {
            foreach (array_keys(self::registered()) as $handler) {
                $this->store((string) $handler, $this->registeredSinceBoot((string) $handler));
            }
        });
    }

    /** The plugin registers a job's limit after the insert, when a worker may already have the job. This is before. */
    public function beforeInsert(mixed $handler): void
    {
        $this->safely(function () use ($handler): void {
            $limit = null;
            foreach (debug_backtrace(DEBUG_BACKTRACE_PROVIDE_OBJECT | DEBUG_BACKTRACE_IGNORE_ARGS, 12) as $frame) {
                if ($limit === null && ($frame['object'] ?? null) instanceof PendingJob) {
                    $property = new \ReflectionProperty(PendingJob::class, 'rate_limit_config');
                    $limit = $property->getValue($frame['object']);
                }
            }
            $this->store($handler, $limit ?? $this->registeredSinceBoot($handler));
        });
    }

    /** The limits in the plugin's limiter, which has no call to read them. */
    public static function registered(): array
    {
        return (new \ReflectionProperty(RateLimiter::class, 'limits'))->getValue(Queuety::rate_limiter());
    }

    /** Whether a subclass may declare these methods, with any arguments and these return types. If not, PHP would end. */
    public static function canOverride(string $class, array $returnTypes): bool
    {
        $parent = new \ReflectionClass($class);
        $constructor = $parent->getConstructor();
        if ($parent->isFinal() || $parent->isAbstract() || $parent->isReadOnly() || $parent->getInterfaceNames()) {
            return false;
        }
        foreach ($returnTypes as $name => $type) {
            $method = $parent->hasMethod($name) ? $parent->getMethod($name) : null;
            if ($method === null || $method->isFinal() || $method->isStatic() || $method->returnsReference()) {
                return false;
            }
            $byReference = array_filter(
                $method->getParameters(),
                static fn (\ReflectionParameter $parameter): bool => $parameter->isPassedByReference(),
            );
            if ((string) $method->getReturnType() !== $type || $byReference !== []) {
                return false;
            }
        }
        return $parent->getParentClass() === false && ($constructor === null || !$constructor->isFinal());
    }

    /** Gives an object of a subclass the state of one of the plugin's services, and puts it in that service's place. */
    public static function replaceService(string $name, object $replacement): void
    {
        $slot = new \ReflectionProperty(Queuety::class, $name);
        $service = $slot->getValue();
        $copy = function () use ($replacement): void {
            foreach (get_object_vars($this) as $property => $value) {
                $replacement->$property = $value;
            }
        };
        $copy->call($service);
        $slot->setValue(null, $replacement);
    }

    private function registeredSinceBoot(string $handler): array
    {
        $limit = self::registered()[$handler] ?? null;
        if ($limit === null || $this->atBoot === null || $limit === ($this->atBoot[$handler] ?? null)) {
            return [];
        }
        return [$limit['max'], $limit['window']];
    }

    /** Reads the stored limit once in a request, and writes only if it has changed or its date is old. */
    private function store(string $handler, array $limit): void
    {
        $pdo = Queuety::connection()->pdo();
        // A dispatch without a limit removes none, because other code may dispatch this handler with one.
        // An error of ours inside the plugin's transaction could undo it. The end of the request makes up for this.
        if ($limit === [] || $limit === ($this->checked[$handler] ?? null) || $pdo->inTransaction()) {
            return;
        }
        $this->checked[$handler] = $limit;
        $table = '`' . str_replace('`', '``', Queuety::connection()->prefix()) . 'queuety_worker_limits`';
        $row = [$handler, (int) $limit[0], min((int) $limit[1], 1 << 32) * 1000];
        $select = $pdo->prepare(
            "SELECT 1 FROM $table WHERE handler = ? AND source = 'dispatch' AND max_runs = ? AND window_ms = ?
            AND given_at >= NOW() - INTERVAL 1 MINUTE"
        );
        $select->execute($row);
        if (!$select->fetch()) {
            $pdo->prepare("REPLACE INTO $table (handler, source, max_runs, window_ms) VALUES (?, 'dispatch', ?, ?)")
                ->execute($row);
        }
    }

    private function safely(\Closure $work): void
    {
        set_error_handler(static fn (): bool => true);
        try {
            $work();
        } catch (\Throwable $error) {
            if (defined('WP_DEBUG') && WP_DEBUG) {
                error_log('queuety-worker could not store a rate limit: ' . $error->getMessage());
            }
        } finally {
            restore_error_handler();
        }
    }
}
