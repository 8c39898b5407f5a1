<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** The end of what the current job has echoed, which after die('why') is the only cause there is. */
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

    public static function take(): string
    {
        [$tail, self::$tail] = [self::$tail, ''];
        return trim($tail);
    }
}
