<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** What the boot or the current work has echoed: its start for the history, and its end as the cause of die('why'). */
final class Printed
{
    private const KEPT = 2048;
    private const KEPT_OF_START = 4096;
    private const NOWHERE = '/dev/null';

    private static string $start = '';
    private static string $tail = '';
    private static bool $isMuted = false;

    /** Starts an output buffer that passes everything on at once. */
    public static function watch(): void
    {
        ob_start(static function (string $output): string {
            self::$start .= substr($output, 0, self::KEPT_OF_START - strlen(self::$start));
            self::$tail = substr(self::$tail . substr($output, -self::KEPT), -self::KEPT);
            return self::$isMuted ? '' : $output;
        }, 1);
    }

    /** For the boot. Each would print the same, and the trace of a refused connection has its password. */
    public static function mute(): void
    {
        self::$isMuted = true;
        Host::call('ini_get', 'error_log') || @Host::call('ini_set', 'error_log', self::NOWHERE);
        self::watch();
    }

    public static function unmute(): void
    {
        ob_get_level() === 1 && @ob_end_flush(); // or a plugin has put a buffer of its own on top
        Host::call('ini_get', 'error_log') === self::NOWHERE && @Host::call('ini_restore', 'error_log');
        self::$isMuted = false;
    }

    public static function takeStart(): string
    {
        [$start, self::$start] = [self::$start, ''];
        return $start;
    }

    public static function take(): string
    {
        [$tail, self::$tail] = [self::$tail, ''];
        return trim($tail);
    }
}
