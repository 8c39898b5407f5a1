<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** What wp_die() throws in a job. It is an Error, so that a handler's catch (Exception) does not carry on past it. */
final class WpDie extends \Error
{
    /** Code that calls wp_die() counts on the process ending, so the process is replaced. */
    public static bool $called = false;
    /** Set once wp_die() is to end the process, as it does under wp-cron.php. */
    public static bool $exits = false;
    /** What it then said, if anything. */
    public static ?self $lastWord = null;

    public static function raise(mixed $message, mixed $title = '', mixed $args = []): void
    {
        if ($message instanceof \WP_Error) {
            $message = $message->get_error_message();
        }
        self::$called = true;
        $text = html_entity_decode(strip_tags(is_scalar($message) ? (string) $message : ''), ENT_QUOTES);
        $text = trim(preg_replace('/[ \t\r\n]+/', ' ', $text));
        $error = new self("wp_die: $text");
        self::$exits || throw $error;
        self::$lastWord = $text === '' ? null : $error;
        exit;
    }
}
