<?php

declare(strict_types=1);

namespace QueuetyWorker;

/** What comes before and after wp-load.php, which itself must be required at global scope. */
final class Boot
{
    /** For a cron request where PHP's CLI has none. Background processors take no limit for one that is used up. */
    private const CRON_MEMORY = '1G';

    private static array $request = [];

    /** Returns the file to require. */
    public static function prepare(array $request): string
    {
        self::$request = $request += ['url' => '', 'settings_only' => false, 'cron' => false];
        if (!extension_loaded('mysqli')) {
            throw new Refusal(
                PHP_BINARY . ' lacks the mysqli extension',
                'install it (on Debian, php-mysql) or give --php'
            );
        }
        chdir($request['path']);
        $_SERVER = [
            'REQUEST_METHOD' => 'GET',
            'SERVER_PROTOCOL' => 'HTTP/1.1',
            'REMOTE_ADDR' => '127.0.0.1',
            'HTTP_USER_AGENT' => 'queuety-worker',
            'PHP_SELF' => '/index.php',
            'SCRIPT_NAME' => '/index.php',
            'SCRIPT_FILENAME' => $request['path'] . '/index.php',
            'DOCUMENT_ROOT' => $request['path'],
        ] + $_SERVER;
        self::beginRequest();
        self::setUrl($request['url'] ?: 'localhost');
        // Core's handler would call wp_die(), and a throw from there cancels our report of the fatal error.
        define('WP_DISABLE_FATAL_ERROR_HANDLER', true);
        if ($request['settings_only']) {
            define('SHORTINIT', true);
        }
        $request['cron'] ? self::prepareForCron() : Host::call('ini_set', 'memory_limit', '-1');
        self::seedHooks();
        return $request['path'] . '/wp-load.php';
    }

    /** Whether this process is a request for wp-cron.php, and not a command of WP-CLI. */
    public static function isForCron(): bool
    {
        return self::$request['cron'];
    }

    /** Returns the time. A fork would otherwise have that of its parent's start. */
    public static function beginRequest(): float
    {
        $_SERVER['REQUEST_TIME'] = (int) $_SERVER['REQUEST_TIME_FLOAT'] = microtime(true);
        return $_SERVER['REQUEST_TIME_FLOAT'];
    }

    /** The address at which the site has its wp-cron.php, less that name. */
    public static function cronUrl(): string
    {
        $own = (string) get_option('siteurl');
        $url = self::$request['url'] ?: (is_multisite() ? get_site()->domain . get_site()->path : $own);
        return str_contains($url, '://') ? $url : (parse_url($own, PHP_URL_SCHEME) ?: 'http') . "://$url";
    }

    private static function prepareForCron(): void
    {
        define('DOING_CRON', true);
        $_SERVER['SCRIPT_NAME'] = $_SERVER['PHP_SELF'] = $_SERVER['REQUEST_URI'] .= 'wp-cron.php';
        $_SERVER['SCRIPT_FILENAME'] = self::$request['path'] . '/wp-cron.php';
        $_SERVER['QUERY_STRING'] = '';
        unset($_SERVER['argv'], $_SERVER['argc'], $GLOBALS['argv'], $GLOBALS['argc']);
        if (Host::call('ini_get', 'memory_limit') === '-1') {
            Host::call('ini_set', 'memory_limit', self::CRON_MEMORY);
        }
    }

    /** The site's settings, if no more was asked for. WordPress has then stopped short of its plugins. */
    public static function settingsOnly(): ?array
    {
        if (!self::$request['settings_only']) {
            return null;
        }
        self::checkUrl();
        return SiteInfo::settings(false);
    }

    /** Does what wp-cron.php does after the boot, or gives handlers the surroundings that they have under WP-CLI. */
    public static function finish(): void
    {
        remove_filter('wp_redirect', [self::class, 'refuseRedirect']);
        CronOption::mergeWrites();
        if (self::isForCron()) {
            version_compare($GLOBALS['wp_version'], '6.3', '>=') && wp_raise_memory_limit('cron');
            Updater::leaveToTheWeb();
            return;
        }
        self::checkUrl();
        require_once ABSPATH . 'wp-admin/includes/admin.php';
        add_filter('filesystem_method', static fn (): string => 'direct', 99);
        add_filter('wp_mail_from', static function (mixed $from): mixed {
            return $from === 'wordpress@' ? 'wordpress@' . wp_parse_url(network_home_url(), PHP_URL_HOST) : $from;
        });
        if (!self::$request['url']) {
            self::setUrl(home_url());
        }
    }

    /** Says why the site did not boot, and what to do about it. */
    public static function explain(string $cause): Refusal
    {
        $path = realpath(self::$request['path']) ?: self::$request['path'];
        if (!is_file("$path/wp-config.php") && !is_file(dirname($path) . '/wp-config.php')) {
            $cause = "there is no wp-config.php in $path or the folder above it";
            return new Refusal($cause, 'set the site up, or check --path');
        }
        if (function_exists('apply_filters') && function_exists('wp_is_maintenance_mode') && wp_is_maintenance_mode()) {
            $fix = "run this again after the update, or remove $path/.maintenance";
            return new Refusal('the site failed to boot: it is in maintenance', $fix);
        }
        // $wpdb connects in its constructor, so it is not there if that failed.
        $isConnected = !empty($GLOBALS['wpdb']->ready) || !empty($GLOBALS['wpdb']->num_queries);
        $trouble = function_exists('require_wp_db') && !$isConnected ? self::databaseTrouble() : null;
        $excerpt = strlen($cause) > 600 ? substr($cause, 0, 300) . ' ... ' . substr($cause, -300) : $cause;
        return $trouble ?? new Refusal("the site failed to boot: $excerpt", 'mend that, or check --path and --url');
    }

    private static function databaseTrouble(): ?Refusal
    {
        if (!class_exists('wpdb', false) || !defined('DB_HOST') || !defined('DB_NAME')) {
            return null;
        }
        if (!mysqli_connect_errno()) {
            if (is_file(WP_CONTENT_DIR . '/db.php')) {
                return null; // it may connect only on demand, or have failed before that
            }
            $fix = 'check DB_NAME in wp-config.php, and the grants of DB_USER';
            return new Refusal('WordPress cannot use the database ' . DB_NAME, $fix);
        }
        $fix = match (mysqli_connect_errno()) {
            1045, 1698 => 'check DB_USER and DB_PASSWORD in wp-config.php',
            1040, 1203, 1226 => 'check who holds its connections, or raise that limit',
            default => 'check that the server is running, and DB_HOST in wp-config.php',
        };
        $cause = 'WordPress cannot connect to its database at ' . DB_HOST . ': ' . mysqli_connect_error();
        return new Refusal($cause, $fix);
    }

    /** During the boot, a redirect is followed by a silent exit. */
    public static function refuseRedirect(mixed $location): never
    {
        if (str_ends_with((string) $location, '/wp-admin/install.php')) {
            throw new Refusal(
                'WordPress is not installed in its database',
                'install it, or check $table_prefix in wp-config.php'
            );
        }
        throw new Refusal("the site failed to boot: it redirects to $location", 'check --url');
    }

    /** Before the first query. A replica may not yet have what was written before the work was dispatched. */
    public static function readFromPrimary(mixed $query): mixed
    {
        if (isset($GLOBALS['wpdb'])) {
            remove_filter('query', [self::class, 'readFromPrimary'], PHP_INT_MAX);
            Connections::connectsOnDemand() && $GLOBALS['wpdb']->srtm = true;
        }
        return $query;
    }

    private static function seedHooks(): void
    {
        $noSite = static function (): never {
            $url = $_SERVER['HTTP_HOST'] . $_SERVER['REQUEST_URI'];
            throw new Refusal("the network has no site at $url", 'give --url the address of one of its sites');
        };
        $hooks = [
            'ms_site_check' => static fn (): bool => true,
            'ms_site_not_found' => $noSite,
            'ms_network_not_found' => $noSite,
            'wp_redirect' => [self::class, 'refuseRedirect'],
            // The first hook after wp-config.php, and before a network picks its site.
            'enable_wp_debug_mode_checks' => static function (mixed $enabled): mixed {
                if (!self::$request['url'] && defined('DOMAIN_CURRENT_SITE')) {
                    self::setUrl(DOMAIN_CURRENT_SITE . (defined('PATH_CURRENT_SITE') ? PATH_CURRENT_SITE : '/'));
                }
                if (self::isForCron() && defined('PATH_CURRENT_SITE')) {
                    $_SERVER['SCRIPT_NAME'] = $_SERVER['PHP_SELF'] = PATH_CURRENT_SITE . 'wp-cron.php';
                }
                return $enabled;
            },
            'query' => [self::class, 'readFromPrimary'],
        ];
        if (!self::isForCron()) {
            $hooks['enable_loading_advanced_cache_dropin'] = static fn (): bool => false;
            $hooks['plugins_loaded'] = static fn (): bool => remove_action('init', 'wp_cron');
        }
        if (self::$request['settings_only']) {
            $hooks['enable_maintenance_mode'] = static fn (): bool => false;
            $hooks['enable_loading_object_cache_dropin'] = static fn (): bool => false;
        }
        foreach (['', 'ajax_', 'json_', 'jsonp_', 'xml_', 'xmlrpc_'] as $kind) {
            $hooks["wp_die_{$kind}handler"] = static fn (): array => [WpDie::class, 'raise'];
        }
        foreach ($hooks as $name => $function) {
            $priority = $name === 'wp_redirect' ? 10 : PHP_INT_MAX;
            $GLOBALS['wp_filter'][$name][$priority][] = ['function' => $function, 'accepted_args' => 1];
        }
    }

    private static function setUrl(string $url): void
    {
        $parts = parse_url(str_contains($url, '://') ? $url : "http://$url");
        if (empty($parts['host'])) {
            throw new Refusal("--url=$url is not an address", 'write it as example.com/blog');
        }
        $secure = strtolower($parts['scheme']) === 'https';
        $_SERVER['SERVER_NAME'] = strtolower($parts['host']);
        $_SERVER['HTTP_HOST'] = $_SERVER['SERVER_NAME'] . (isset($parts['port']) ? ":{$parts['port']}" : '');
        $_SERVER['SERVER_PORT'] = (string) ($parts['port'] ?? ($secure ? 443 : 80));
        $_SERVER['REQUEST_URI'] = rtrim($parts['path'] ?? '', '/') . '/';
        $_SERVER['HTTPS'] = $secure ? 'on' : '';
        if (!$secure && self::isForCron()) {
            unset($_SERVER['HTTPS']);
        }
    }

    /** A network answers a path that it does not know with its main site, whose jobs were not asked for. */
    private static function checkUrl(): void
    {
        if (self::$request['url'] && is_multisite() && strcasecmp(get_site()->path, $_SERVER['REQUEST_URI']) !== 0) {
            do_action('ms_site_not_found', get_network(), $_SERVER['HTTP_HOST'], $_SERVER['REQUEST_URI']);
        }
    }
}
