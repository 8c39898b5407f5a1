<?php

declare(strict_types=1);

namespace QueuetyWorker;

use Queuety\Config;
use Queuety\Queuety;

/** What Go needs to know about a booted site. */
final class SiteInfo
{
    private static bool $isInactive = false;

    /** Tells a running plugin from one that is absent or inactive. */
    public static function hasPlugin(): bool
    {
        if (class_exists(Queuety::class)) {
            try {
                Queuety::connection();
                return true;
            } catch (\RuntimeException) {
                $installed = true;
            }
        } elseif (defined('QUEUETY_VERSION') && !Boot::isForCron()) {
            throw new Refusal('the Queuety plugin cannot load its classes', 'run `composer install` in its folder');
        } else {
            $folders = is_dir(WP_PLUGIN_DIR) ? scandir(WP_PLUGIN_DIR) : [];
            $holdsPlugin = static fn (string $dir): bool => is_file(WP_PLUGIN_DIR . "/$dir/queuety.php");
            $installed = array_filter($folders, $holdsPlugin);
        }
        self::$isInactive = (bool) $installed;
        return false;
    }

    public static function gather(bool $hasPlugin): array
    {
        return self::settings($hasPlugin) + [
            'wordpress_version' => (string) get_bloginfo('version'),
            'home' => (string) home_url(),
            'cron_url' => Boot::cronUrl(),
            'plugin_version' => $hasPlugin ? (defined('QUEUETY_VERSION') ? (string) QUEUETY_VERSION : 'unknown') : '',
            'plugin_inactive' => self::$isInactive,
            'plugin_files' => self::pluginFiles(),
            'cron_fallback' => (bool) has_action('queuety_cron_process'),
            'forbids_file_mods' => !wp_is_file_mod_allowed('queuety_worker_companion'),
            'has_burial_listener' => (bool) has_action(Callbacks::BURIAL_HOOK),
            'has_object_cache' => (bool) wp_using_ext_object_cache(),
            'keeps_cache' => !ObjectCache::canEmpty(),
            'cache_uses_apcu' => ObjectCache::usesApcu(),
        ];
    }

    /** The main file of each active plugin, and whether this boot has missed it. */
    private static function pluginFiles(): object
    {
        $ofNetwork = is_multisite() ? array_keys((array) get_site_option('active_sitewide_plugins', [])) : [];
        $loaded = array_flip(get_included_files());
        $files = [];
        foreach ([...(array) get_option('active_plugins', []), ...$ofNetwork] as $plugin) {
            if (is_string($plugin) && str_ends_with($plugin, '.php') && validate_file($plugin) === 0) {
                $file = WP_PLUGIN_DIR . "/$plugin";
                // One that is there and not loaded has come too late, or the site leaves it out on purpose.
                $files[$file] = !isset($loaded[(string) realpath($file)]) && (!is_file($file)
                    || max(filectime($file), lstat(dirname($file))['ctime']) >= $_SERVER['REQUEST_TIME'] - 1);
            }
        }
        return (object) $files;
    }

    /** The part that needs no more of WordPress than SHORTINIT loads. */
    public static function settings(bool $hasPlugin): array
    {
        global $wpdb;
        return [
            'database' => [
                'host' => (string) DB_HOST,
                'name' => (string) DB_NAME,
                'user' => (string) DB_USER,
                'password' => (string) DB_PASSWORD,
                'tls' => self::tls(),
                'default_socket' => (string) ini_get('mysqli.default_socket'),
                'default_port' => (int) ini_get('mysqli.default_port'),
            ],
            'table_prefix' => $hasPlugin ? Queuety::connection()->prefix() : $wpdb->prefix,
            'tables' => (object) ($hasPlugin ? self::pluginTables() : self::configuredTables($wpdb->prefix)),
            'constants' => (object) self::constants(),
            'network' => !is_multisite() ? null : [
                'id' => (int) $wpdb->siteid,
                'site_id' => (int) $wpdb->blogid,
                'prefix' => $wpdb->base_prefix,
                'sites' => $wpdb->blogs,
                'meta' => $wpdb->sitemeta,
            ],
            'must_use_dir' => defined('WPMU_PLUGIN_DIR') ? WPMU_PLUGIN_DIR : WP_CONTENT_DIR . '/mu-plugins',
        ];
    }

    private const TABLES = [
        'jobs', 'logs', 'workflows', 'schedules', 'queue_states', 'webhooks', 'locks', 'batches', 'signals', 'chunks',
        'artifacts', 'workflow_events', 'workflow_dependencies', 'workflow_dispatch_keys', 'state_machines',
        'state_machine_events',
    ];

    private static function tls(): array
    {
        $flags = defined('MYSQL_CLIENT_FLAGS') ? (int) MYSQL_CLIENT_FLAGS : 0;
        $file = static fn (string $name): string => defined($name) && constant($name)
            ? (realpath(constant($name)) ?: constant($name))
            : '';
        return [
            // As in mysqli, the flag that waives the verification does not turn TLS on.
            'required' => (bool) ($flags & MYSQLI_CLIENT_SSL),
            'skip_verify' => (bool) ($flags & MYSQLI_CLIENT_SSL_DONT_VERIFY_SERVER_CERT),
            'ca_file' => $file('MYSQL_SSL_CA'),
            'cert_file' => $file('MYSQL_SSL_CERT'),
            'key_file' => $file('MYSQL_SSL_KEY'),
        ];
    }

    private static function pluginTables(): array
    {
        $name = static fn (string $short): string => Queuety::connection()->table([Config::class, "table_$short"]());
        return array_combine(self::TABLES, array_map($name, self::TABLES));
    }

    /** The names that the constants give, for a site without the plugin. */
    private static function configuredTables(string $prefix): array
    {
        $base = trim((string) (self::constant('TABLE_PREFIX') ?? 'queuety_'));
        $base = $base === '' ? '' : rtrim($base, '_') . '_';
        $name = static fn (string $short): string => $prefix
            . (self::constant('TABLE_' . strtoupper($short)) ?: $base . $short);
        return array_combine(self::TABLES, array_map($name, self::TABLES));
    }

    /** Only those that are defined, so that the defaults stand in one place. */
    private static function constants(): array
    {
        $values = [];
        $numbers = [
            'MAX_EXECUTION_TIME', 'STALE_TIMEOUT', 'WORKER_MAX_JOBS', 'WORKER_MAX_MEMORY', 'WORKER_POOL_IDLE_GRACE',
            'RETENTION_DAYS', 'LOG_RETENTION_DAYS',
        ];
        foreach ($numbers as $name) {
            if (is_scalar(self::constant($name))) {
                $values[$name] = (int) self::constant($name);
            }
        }
        if (is_string(self::constant('RETRY_BACKOFF'))) {
            $values['RETRY_BACKOFF'] = self::constant('RETRY_BACKOFF');
        }
        foreach (['RESOURCE_QUEUE_COST_BUDGETS', 'RESOURCE_GROUP_COST_BUDGETS'] as $name) {
            $budgets = [];
            foreach (is_array(self::constant($name)) ? self::constant($name) : [] as $key => $budget) {
                if (is_string($key) && is_scalar($budget) && (int) $budget > 0) {
                    $budgets[trim($key)] = (int) $budget;
                }
            }
            $values[$name] = (object) $budgets;
        }
        return $values;
    }

    private static function constant(string $name): mixed
    {
        return defined("QUEUETY_$name") ? constant("QUEUETY_$name") : null;
    }
}
