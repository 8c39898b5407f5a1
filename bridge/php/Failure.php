<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** The error columns of a log row. */
final class Failure
{
    public const EXITED = 'QueuetyWorker\Exited';
    /** More than the columns hold, so that Go makes the cut, at a whole character. */
    private const LONGEST = 66000;
    private const MOST_CAUSES = 10;

    public static function of(\Throwable $error): array
    {
        Code::suspect($error->getFile());
        $trace = self::traceOf($error);
        for ($cause = $error->getPrevious(), $n = 0; $cause && $n < self::MOST_CAUSES; $cause = $cause->getPrevious()) {
            $trace .= "\n\nCaused by " . $cause::class . ": {$cause->getMessage()}\n" . self::traceOf($cause);
            $n++;
        }
        return self::make($error::class, $error->getMessage(), $trace);
    }

    /** PHP's trace starts at the caller of the function that threw. */
    private static function traceOf(\Throwable $error): string
    {
        return self::withoutOurFrames("{$error->getFile()}({$error->getLine()})\n{$error->getTraceAsString()}");
    }

    /** The bridge's calls to itself would outnumber a handler's own. */
    private static function withoutOurFrames(string $trace): string
    {
        $trace = preg_replace('/^#\d+ Command line code.*?: (QueuetyWorker\\\\.*|eval\(\))\n/m', '', $trace);
        return preg_replace("/Command line code\(1\) : eval\(\)'d code\(\d+\)/", '[queuety-worker]', $trace);
    }

    public static function make(string $class, string $message, string $trace = ''): array
    {
        return [
            'class' => substr($class, 0, self::LONGEST),
            'message' => substr($message, 0, self::LONGEST),
            'trace' => substr($trace, 0, self::LONGEST),
        ];
    }

    /** Why the process is ending, for a shutdown function. */
    public static function ofShutdown(): array
    {
        if (Ending::$terminated) {
            return self::make('QueuetyWorker\ProcessDied', 'The PHP process died (signal: terminated)');
        }
        return self::ofFatalError() ?? (WpDie::$lastWord ? self::of(WpDie::$lastWord) : self::ofExit());
    }

    public static function ofExit(): array
    {
        return self::make(self::EXITED, 'PHP ended through exit() or die()');
    }

    public static function ofFatalError(): ?array
    {
        $error = error_get_last();
        $fatal = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR | E_RECOVERABLE_ERROR;
        if ($error === null || !($error['type'] & $fatal)) {
            return null;
        }
        Code::suspect($error['file']);
        // The stack of an uncaught error can show arguments, such as a password.
        $message = explode("\nStack trace:", $error['message'])[0];
        $where = "{$error['file']}({$error['line']})";
        return self::make('QueuetyWorker\FatalError', "PHP fatal error: $message", $where);
    }
}
