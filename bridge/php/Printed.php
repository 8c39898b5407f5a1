<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** The end of what the boot or the current job has echoed, which after die('why') is the only cause there is. */
final class Printed
{
    private const KEPT = 2048;

    private static string $tail = '';

    /** Starts an output buffer that passes everything on at once. */
    public static function watch(): void
    {
        ob_start(static function (string $output): string {
            self::$tail = substr(self::$tail . substr($output, -self::KEPT), -self::KEPT);
            return $output;
        }, 1);
    }

    /** Ends that buffer, unless a plugin has put one of its own on top. */
    public static function stop(): void
    {
        ob_get_level() === 1 && @ob_end_flush();
    }

    public static function take(): string
    {
        [$tail, self::$tail] = [self::$tail, ''];
        return trim($tail);
    }
}
