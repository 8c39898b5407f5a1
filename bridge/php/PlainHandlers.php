<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** On a site without the plugin, a handler is the name of a class with handle(array) and config(). */
final class PlainHandlers implements Handlers
{
    public function describe(string $name): ?array
    {
        if (!self::isHandler($name)) {
            return null;
        }
        $config = (new $name())->config();
        $attempts = is_scalar($config['max_attempts'] ?? null) ? max(1, (int) $config['max_attempts']) : 0;
        return ['max_attempts' => $attempts, 'defaults' => ['max_attempts' => $attempts]] + self::settingsIn($config);
    }

    public function run(Attempt $attempt, \Closure $declare): ?string
    {
        if (!class_exists($attempt->handler)) {
            throw new \RuntimeException("Handler not found: $attempt->handler");
        }
        if (!self::isHandler($attempt->handler)) {
            throw new \RuntimeException("Class $attempt->handler must have the methods handle(array) and config().");
        }
        $handler = new $attempt->handler();
        $handler->config(); // if this throws, the handler's limit is unknown and it must not run
        $handler->handle($attempt->arguments());
        return null;
    }

    /** The settings of a config() that are passed on as they were written, for Go to check. */
    public static function settingsIn(array $config): array
    {
        $unkeyed = static fn (mixed $value): mixed => is_array($value) ? array_values($value) : $value;
        return [
            'backoff' => $unkeyed($config['backoff'] ?? null),
            'rate_limit' => $unkeyed($config['rate_limit'] ?? null),
            'quota' => $config['quota'] ?? null,
            'isolate' => isset($config['isolate']) ? filter_var($config['isolate'], FILTER_VALIDATE_BOOL) : null,
            'ignore_outages' => filter_var($config['ignore_outages'] ?? false, FILTER_VALIDATE_BOOL),
        ];
    }

    private static function isHandler(string $class): bool
    {
        return class_exists($class) && method_exists($class, 'handle') && method_exists($class, 'config');
    }
}
