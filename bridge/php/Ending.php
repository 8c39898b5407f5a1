<?php

declare(strict_types=1);

namespace QueuetyWorker;

/**
 * Ends a process as a request ends: PHP runs its shutdown functions and destructors, flushes its output and closes
 * its files. An object of this class is the stream that PHP closes after all that.
 */
final class Ending
{
    /** @var resource|null PHP sets this in a stream wrapper */
    public mixed $context;

    /** Set when SIGTERM ends the process. */
    public static bool $terminated = false;
    private static bool $begun = false;
    /** Freed to make room for reporting that memory has run out. */
    private static ?string $spareMemory = null;
    /** @var resource|null */
    private static mixed $lastStream = null;
    private static \Closure $lastStep;
    /** Set when PHP has come to the last shutdown function, which an exit() or an error in another prevents. */
    private static bool $isThrough = false;

    /**
     * Has the first function called before any of the site's shutdown work, so it must be given before the boot.
     * The last is given the failure that cut that work short, if any, when PHP has only its memory left to free.
     * The extensions have shut down by then: a regular expression, for one, would crash it.
     */
    public static function between(\Closure $firstStep, \Closure $lastStep): void
    {
        [self::$spareMemory, self::$lastStep] = [str_repeat(' ', 256 << 10), $lastStep];
        register_shutdown_function(static function () use ($firstStep): void {
            [self::$begun, self::$spareMemory] = [true, null];
            // The job that ran out of either must not take the deferred work of those before it along.
            if ((error_get_last()['type'] ?? 0) === E_ERROR) {
                Host::call('ini_set', 'memory_limit', '-1');
            }
            Host::call('set_time_limit', 0);
            $firstStep();
            error_clear_last();
            register_shutdown_function(static function (): void {
                self::$isThrough = true;
                self::$lastStream || (self::$lastStep)(null, false);
            });
        });
        // Streams are closed in the reverse order of their opening.
        if (Host::call('stream_wrapper_register', 'queuety-worker', self::class)) {
            self::$lastStream = fopen('queuety-worker://', 'r');
        }
    }

    /** Lets SIGTERM stop a job as exit() would, wherever it is. */
    public static function onSignal(Channel $channel): void
    {
        if (!function_exists('pcntl_signal') || !function_exists('pcntl_async_signals')) {
            return;
        }
        pcntl_async_signals(true);
        pcntl_signal(SIGTERM, static function () use ($channel): void {
            if (!$channel->isOwner()) {
                self::atOnce();
            }
            if (!self::$begun) {
                self::$terminated = true;
                in_array('abortsTransfer', array_column((new \Exception())->getTrace(), 'function'), true) || exit(1);
            }
        }, restart_syscalls: false);
    }

    /**
     * Lets SIGTERM end a wait in WordPress's HTTP API too. cURL runs no PHP meanwhile but for this callback, about
     * once a second, and ignores an exit() from it.
     */
    public static function watchRequests(): void
    {
        add_action('http_api_curl', static function (\CurlHandle $handle): void {
            $options = [CURLOPT_NOPROGRESS => false, CURLOPT_PROGRESSFUNCTION => self::abortsTransfer(...)];
            Host::call('curl_setopt_array', $handle, $options);
        }, PHP_INT_MIN);
        add_action('requests-curl.after_send', static fn (): bool => self::abortsTransfer() && exit(1), PHP_INT_MIN);
    }

    private static function abortsTransfer(): bool
    {
        return self::$terminated && !self::$begun;
    }

    /** Ends the process with no shutdown work. */
    public static function atOnce(): never
    {
        Host::call('posix_kill', Host::pid(), 9);
        exit(1);
    }

    // phpcs:disable PSR1.Methods.CamelCapsMethodName -- the names are PHP's

    public function stream_open(): bool
    {
        return true;
    }

    public function stream_close(): void
    {
        if (self::$begun) {
            (self::$lastStep)(Failure::ofFatalError() ?? (self::$isThrough ? null : Failure::ofExit()), true);
        }
    }
}
