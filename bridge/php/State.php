<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** Puts PHP and WordPress back as they were after the boot. A job that touched nothing costs no query here. */
final class State
{
    private readonly int $bufferLevel;
    private readonly string $directory;
    private readonly string $timeZone;
    private readonly array $superglobals;
    private readonly ?Roles $roles;
    /** Mail plugins put their own mailer in place while the site boots. */
    private readonly mixed $mailer;

    public function __construct()
    {
        Printed::watch();
        $this->bufferLevel = ob_get_level();
        $this->directory = (string) getcwd();
        $this->timeZone = date_default_timezone_get();
        $this->superglobals = [$_GET, $_POST, $_COOKIE, $_REQUEST, $_SERVER];
        $this->roles = Roles::install();
        $this->mailer = $GLOBALS['phpmailer'] ?? null;
        $this->tidy();
    }

    /** Just before a job: forget what other processes may have changed since it was read. */
    public function refresh(): void
    {
        $this->roles?->forget();
        Printed::take();
        clearstatcache(true);
        set_time_limit(0);
    }

    /** Just after a job: undo what it left switched on, and finish what it deferred. */
    public function tidy(): void
    {
        global $wpdb;
        // A throw from inside a hook leaves the hook's name on this stack.
        $GLOBALS['wp_current_filter'] = [];
        wp_suspend_cache_addition(false);
        wp_suspend_cache_invalidation(false);
        wp_defer_term_counting(false);
        wp_defer_comment_counting(false);
        while (is_multisite() && ms_is_switched()) {
            restore_current_blog();
        }
        restore_current_locale();
        wp_set_current_user(0);
        kses_remove_filters(); // a change of user turns them on
        $GLOBALS['wp_query'] = $GLOBALS['wp_the_query'];
        $GLOBALS['post'] = null;
        $GLOBALS['phpmailer'] = $this->mailer;
        if ($this->mailer instanceof \PHPMailer\PHPMailer\PHPMailer) {
            $this->mailer->smtpClose(); // a kept connection could time out before the next job
        }
        $wpdb->flush();
        $wpdb->queries = [];
        $GLOBALS['EZSQL_ERROR'] = [];

        [$_GET, $_POST, $_COOKIE, $_REQUEST, $_SERVER] = $this->superglobals;
        $this->flushBuffers();
        if (getcwd() !== $this->directory) {
            chdir($this->directory);
        }
        if (date_default_timezone_get() !== $this->timeZone) {
            date_default_timezone_set($this->timeZone); // which looks on the disk
        }
    }

    /** The topmost buffer from the boot is ours. Those below it are plugins', and would grow for ever if left alone. */
    private function flushBuffers(): void
    {
        $keep = $this->bufferLevel > 1 ? $this->bufferLevel - 1 : 1;
        while (ob_get_level() > $keep) {
            if (!@ob_end_flush()) {
                throw new \RuntimeException('A job left an output buffer that cannot be removed.');
            }
        }
        if (ob_get_length()) {
            @ob_flush();
        }
        if (ob_get_level() < $this->bufferLevel) {
            Printed::watch();
        }
    }
}
