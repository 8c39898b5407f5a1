<?php

declare(strict_types=1);

namespace QueuetyWorker;

/**
 * Leaves automatic updates to a web request. Only that can drop the old code from the web's OPcache,
 * on which an update's check for a fatal error would otherwise pass.
 */
final class Updater
{
    private const HOOK = 'wp_maybe_auto_update';
    /** The time of its event, which is then the first that wp-cron.php comes to. */
    private const AT = 1;

    public static function leaveToTheWeb(): void
    {
        remove_all_actions(self::HOOK);
        add_action(self::HOOK, static fn (): mixed => self::handOver());
    }

    private static function handOver(): void
    {
        require_once ABSPATH . 'wp-admin/includes/admin.php';
        require_once ABSPATH . 'wp-admin/includes/class-wp-upgrader.php';
        if (!is_main_network() || !is_main_site() || (new \WP_Automatic_Updater())->is_disabled()) {
            return;
        }
        $isWaiting = static function (): bool {
            CronOption::reread();
            return (bool) wp_get_scheduled_event(self::HOOK, [], self::AT);
        };
        if (!CronLock::lend(self::request(...), $isWaiting)) {
            wp_unschedule_event(self::AT, self::HOOK);
            $url = site_url('wp-cron.php');
            throw new \RuntimeException("Automatic updates need a web request, but $url did not start them.");
        }
    }

    /** The request that WordPress makes to start its cron, but with time enough to connect. */
    private static function request(string $lock): void
    {
        wp_schedule_single_event(self::AT, self::HOOK);
        $verify = apply_filters('https_local_ssl_verify', false);
        $request = apply_filters('cron_request', [
            'url' => add_query_arg('doing_wp_cron', $lock, site_url('wp-cron.php')),
            'key' => $lock,
            'args' => ['timeout' => 1, 'blocking' => false, 'sslverify' => $verify],
        ], $lock);
        wp_remote_post($request['url'], $request['args']);
    }
}
