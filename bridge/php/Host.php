<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** The functions that hosts list in disable_functions. */
final class Host
{
    /** Returns null if the function is not there. */
    public static function call(string $function, mixed ...$arguments): mixed
    {
        return function_exists($function) ? $function(...$arguments) : null;
    }

    public static function pid(): int
    {
        return self::call('getmypid') ?? self::call('posix_getpid') ?? 0;
    }
}
