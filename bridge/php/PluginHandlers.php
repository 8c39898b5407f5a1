<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Contracts\Middleware;
use Queuety\CronBridge;
use Queuety\Handler;
use Queuety\HandlerMetadata;
use Queuety\JobMetadata;
use Queuety\JobSerializer;
use Queuety\Middleware\RateLimited;
use Queuety\Middleware\Timeout;
use Queuety\MiddlewarePipeline;
use Queuety\Queuety;

/** Handlers as the plugin's own calls find and build them. */
final class PluginHandlers implements Handlers
{
    private const CRON_PREFIX = '__queuety_cron_';

    public function __construct()
    {
        PluginCache::keepOutOfApcu();
    }

    public function describe(string $name): ?array
    {
        $class = Queuety::registry()->class_name($name);
        if ($class === null) {
            return str_starts_with($name, '__queuety_') ? [] : null;
        }
        if (Queuety::registry()->is_job_class($name)) {
            $declared = JobMetadata::from_class($class);
            return [
                'max_attempts' => $declared['tries'] === null ? 0 : max(1, $declared['tries']),
                'timeout' => $declared['timeout'],
                'backoff' => array_values($declared['backoff'] ?? []) ?: null,
                'has_middleware' => $class === $name && method_exists($class, 'middleware'),
                'has_failed_hook' => method_exists($class, 'failed'),
                'isolate' => defined("$class::ISOLATE") ? (bool) $class::ISOLATE : null,
                'ignore_outages' => defined("$class::IGNORE_OUTAGES") && $class::IGNORE_OUTAGES,
                'quota' => self::quotaOf($class),
            ];
        }
        $declared = HandlerMetadata::from_class($class);
        // The plugin's reading drops a list of delays and hides a malformed limit, so config() is also read directly.
        $config = method_exists($class, 'config') ? Queuety::registry()->resolve($name)->config() : [];
        return [
            'max_attempts' => $declared['max_attempts'] === null ? 0 : max(1, $declared['max_attempts']),
            'defaults' => $declared,
        ] + PlainHandlers::settingsIn($config);
    }

    /** The plugin gives a job class no config(), so one that does not speak of a quota has some other purpose. */
    private static function quotaOf(string $class): mixed
    {
        if (!method_exists($class, 'config')) {
            return null;
        }
        $method = new \ReflectionMethod($class, 'config');
        try {
            // There is no payload to build the job from.
            $config = $method->invoke((new \ReflectionClass($class))->newInstanceWithoutConstructor());
            return is_array($config) ? $config['quota'] ?? null : null;
        } catch (\Throwable $error) {
            $speaksOfOne = preg_match('/[\'"]quota[\'"]/', (string) @file_get_contents($method->getFileName()));
            return $speaksOfOne ? ['config() threw' => $error->getMessage()] : null;
        }
    }

    public function run(Attempt $attempt, \Closure $declare): ?string
    {
        if ($attempt->belongsToEngine) {
            Engine::process($attempt);
            return null;
        }
        return Engine::within($attempt, function () use ($attempt, $declare): ?string {
            if (Queuety::registry()->is_job_class($attempt->handler)) {
                return $this->runJobClass($attempt, $declare);
            }
            $this->runClassic($attempt);
            return null;
        });
    }

    private function runClassic(Attempt $attempt): void
    {
        $hook = $attempt->payload['wp_hook'] ?? null;
        $isCron = is_string($hook) && str_starts_with($attempt->handler, self::CRON_PREFIX);
        if ($isCron && !Queuety::registry()->has($attempt->handler)) {
            CronBridge::process_cron_event($hook, array_values((array) ($attempt->payload['wp_args'] ?? [])));
            return;
        }
        $handler = Queuety::registry()->resolve($attempt->handler);
        if (!$handler instanceof Handler) {
            throw new \RuntimeException("Handler $attempt->handler is not invocable as a non-workflow handler.");
        }
        $handler->config(); // if this throws, the handler's limit is unknown and it must not run
        $handler->handle($attempt->arguments());
    }

    private function runJobClass(Attempt $attempt, \Closure $declare): ?string
    {
        $job = $attempt->instance = JobSerializer::deserialize($attempt->handler, $attempt->payload);
        $entries = method_exists($job, 'middleware') ? $job->middleware() : [];
        [$middleware, $declared] = self::takeOver(is_array($entries) ? $entries : []);
        $declare($declared);
        if ($middleware === []) {
            $job->handle();
            return null;
        }

        $locks = new Locks($attempt);
        $note = 'A middleware skipped the job.';
        $core = static function (object $job) use ($locks, &$note): void {
            try {
                $locks->aside($job->handle(...));
                $note = null;
            } catch (\Throwable $error) {
                $note = 'A middleware swallowed ' . $error::class . ': ' . substr($error->getMessage(), 0, 1000);
                throw $error;
            }
        };
        $locks->around(static fn (): mixed => (new MiddlewarePipeline())->run($job, $middleware, $core));
        return $note;
    }

    /** Separates the middleware to run from the two whose work Go does exactly: RateLimited and Timeout. */
    private static function takeOver(array $entries): array
    {
        $middleware = $declared = [];
        foreach (array_filter($entries, static fn (mixed $entry): bool => $entry instanceof Middleware) as $entry) {
            $class = (new \ReflectionMethod($entry, 'handle'))->class;
            $value = static fn (string $name): int => (new \ReflectionProperty($class, $name))->getValue($entry);
            if ($class === RateLimited::class) {
                $declared['rate_limits'][] = [$value('max'), $value('window')];
            } elseif ($class === Timeout::class) {
                $declared['timeout'] = $value('seconds');
            } else {
                $middleware[] = $entry;
            }
        }
        return [$middleware, $declared];
    }
}
