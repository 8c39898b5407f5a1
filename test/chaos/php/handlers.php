<?php

/**
 * Plugin Name: Chaos handlers
 * Description: The PHP twins of the Go handlers in worker/main.go. They also defer work to shutdown.
 */

declare(strict_types=1);

// phpcs:disable PSR1.Classes.ClassDeclaration -- a must-use plugin is one file.

namespace Chaos;

class Quick
{
    private const PULSE_MS = 100;
    /** Long enough for a kill to be aimed at it. */
    private const SHUTDOWN_MS = 30;

    private static bool $hasRun = false;

    /** @param array{id: int, wait_ms: int, fails: string} $payload */
    public function handle(array $payload): void
    {
        self::showPhases();
        $dir = getenv('CHAOS_DIR');
        $run = sprintf('%d %d %d %d', $payload['id'], getenv('CHAOS_WORKER'), getmypid(), self::now());
        $record = static function (string $outcome) use ($dir, $run): void {
            file_put_contents("$dir/records", "$outcome $run " . self::now() . "\n", FILE_APPEND);
        };

        $record('unfinished');
        for ($left = $payload['wait_ms']; $left > 0; $left -= self::PULSE_MS) {
            usleep(1000 * min($left, self::PULSE_MS));
            $record('unfinished');
        }
        $marker = "$dir/failed-{$payload['id']}";
        if ($payload['fails'] === 'always' || ($payload['fails'] === 'first' && !@unlink($marker) && touch($marker))) {
            $record('failed');
            throw new \DomainException('failed as planned');
        }
        if ($payload['fails'] === 'if refused' && !self::call()) {
            $record('failed');
            throw new \DomainException('the API refused');
        }
        add_action('shutdown', static fn () => $record('deferred'));
        $record('succeeded');
    }

    /** @return array<string, mixed> */
    public function config(): array
    {
        return ['backoff' => [1]];
    }

    /** Its timeout outlasts a freeze. */
    private static function call(): bool
    {
        return wp_remote_retrieve_response_code(wp_remote_get(getenv('CHAOS_API'), ['timeout' => 120])) === 200;
    }

    /** The process's title lets inject.go choose its victim. */
    private static function showPhases(): void
    {
        if (self::$hasRun) {
            return;
        }
        self::$hasRun = true;
        cli_set_process_title('chaos: working');
        add_action('shutdown', static function (): void {
            cli_set_process_title('chaos: ending');
            usleep(1000 * self::SHUTDOWN_MS);
        }, 0);
    }

    private static function now(): int
    {
        $time = gettimeofday();
        return $time['sec'] * 1_000_000 + $time['usec'];
    }
}

/** It has a name of its own because the worker claims ahead only for handlers that are always quick. */
class Slow extends Quick
{
}

class Caller extends Quick
{
}

class Limited extends Quick
{
    /** @return array<string, mixed> */
    public function config(): array
    {
        return ['rate_limit' => array_map('intval', explode('/', (string) getenv('CHAOS_LIMIT')))] + parent::config();
    }
}

class Metered extends Quick
{
    /** @return array<string, mixed> */
    public function config(): array
    {
        return ['quota' => getenv('CHAOS_QUOTA')] + parent::config();
    }
}
