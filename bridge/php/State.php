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
    /** Among them the mailer, which mail plugins put in place while the site boots. */
    private readonly array $globals;
    private readonly int $user;
    private readonly int $siteSwitches;
    private readonly ?string $switchedLocale;
    private readonly array $basis;

    public function __construct()
    {
        Printed::watch();
        $this->bufferLevel = ob_get_level();
        $this->directory = (string) getcwd();
        $this->timeZone = date_default_timezone_get();
        $this->superglobals = [$_GET, $_POST, $_COOKIE, $_REQUEST, $_SERVER];
        $names = ['wp_query', 'post', 'phpmailer'];
        $this->globals = array_combine($names, array_map(static fn (string $name) => $GLOBALS[$name] ?? null, $names));
        [$this->user, $this->siteSwitches, $this->switchedLocale] = self::identity();
        $this->basis = self::basis();
    }

    /** Whether the site's plugins, theme, language or roles have changed. A job would write old roles back. */
    public function isOutdated(): bool
    {
        ObjectCache::emptyMemory();
        return !$this->isSwitched() && self::basis() !== $this->basis;
    }

    /** Whether a job has left another user, site or locale, which its deferred work must then find. */
    public function isSwitched(): bool
    {
        return self::identity() !== [$this->user, $this->siteSwitches, $this->switchedLocale];
    }

    /** Just before a job. After it would be too early: its shutdown work must find its request. */
    public function restore(): void
    {
        ObjectCache::emptyMemory();
        $this->isSwitched() && $this->switchBack();
        Boot::isForCron() || kses_remove_filters(); // a change of user turns them on
        foreach ($this->globals as $name => $value) {
            $GLOBALS[$name] = $value;
        }
        if ($this->globals['phpmailer'] instanceof \PHPMailer\PHPMailer\PHPMailer) {
            $this->globals['phpmailer']->smtpClose(); // a kept connection may have timed out
        }

        [$_GET, $_POST, $_COOKIE, $_REQUEST, $_SERVER] = $this->superglobals;
        $GLOBALS['timestart'] = Boot::beginRequest();
        if (getcwd() !== $this->directory) {
            chdir($this->directory);
        }
        if (date_default_timezone_get() !== $this->timeZone) {
            date_default_timezone_set($this->timeZone); // which looks on the disk
        }
        Printed::take();
        clearstatcache();
        Host::call('set_time_limit', 0);
    }

    /** Just after a job: finish what it left half done. */
    public function tidy(): void
    {
        global $wpdb;
        // A throw from inside a hook leaves the hook's name on this stack.
        $GLOBALS['wp_current_filter'] = [];
        wp_suspend_cache_addition(false);
        wp_suspend_cache_invalidation(false);
        wp_defer_term_counting(false);
        wp_defer_comment_counting(false);
        $wpdb->flush();
        $wpdb->queries = [];
        $GLOBALS['EZSQL_ERROR'] = [];
        $this->flushBuffers();
    }

    private static function basis(): array
    {
        $options = array_flip(['active_plugins', 'template', 'stylesheet', 'WPLANG', wp_roles()->role_key]);
        $ofNetwork = is_multisite() ? get_site_option('active_sitewide_plugins') : null;
        return [array_replace($options, array_intersect_key(wp_load_alloptions(), $options)), $ofNetwork];
    }

    /** @return array{int, int, ?string} */
    private static function identity(): array
    {
        $switches = count($GLOBALS['_wp_switched_stack'] ?? []);
        return [get_current_user_id(), $switches, is_locale_switched() ? get_locale() : null];
    }

    /** Only a process that its handler keeps gets a job after such a one. */
    private function switchBack(): void
    {
        while (count($GLOBALS['_wp_switched_stack'] ?? []) > $this->siteSwitches) {
            restore_current_blog();
        }
        if (restore_current_locale() && $this->switchedLocale !== null) {
            switch_to_locale($this->switchedLocale);
        }
        wp_set_current_user($this->user);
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
