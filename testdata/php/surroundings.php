<?php

// Notes what a site's code can observe of its request. A process that fires the hook "observed" marks the trace
// with all of it as it ends. This needs plain.php.

namespace Surroundings;

const SERVER_KEYS = [
    'HTTP_HOST', 'SERVER_NAME', 'SERVER_PORT', 'HTTPS', 'SERVER_PROTOCOL', 'REMOTE_ADDR', 'REQUEST_METHOD',
    'REQUEST_URI', 'QUERY_STRING', 'SCRIPT_NAME', 'SCRIPT_FILENAME', 'PHP_SELF', 'DOCUMENT_ROOT', 'argv', 'argc',
];

const COUNTED_HOOKS = [
    'muplugins_loaded', 'plugins_loaded', 'setup_theme', 'after_setup_theme', 'set_current_user', 'init',
    'widgets_init', 'wp_loaded', 'admin_init', 'parse_request', 'wp', 'template_redirect', 'shutdown',
    'action_scheduler_run_queue',
];

const HOOKS_AROUND = [
    'action_scheduler_before_process_queue', 'action_scheduler_before_execute', 'action_scheduler_begin_execute',
    'observed', 'action_scheduler_after_execute', 'action_scheduler_completed_action',
    'action_scheduler_failed_execution', 'action_scheduler_after_process_queue', 'shutdown',
];

class Notes
{
    /** By what was observed, and then by the moment. */
    public static array $seen = [];
    public static array $hooks = [];
}

function note(string $moment, array $facts): void
{
    foreach ($facts as $name => $value) {
        Notes::$seen[$name][$moment] = json_encode($value, JSON_UNESCAPED_SLASHES);
    }
}

function observe(string $moment): void
{
    note($moment, php() + request() + wordpress());
}

function php(): array
{
    $facts = [
        'PHP_SAPI' => PHP_SAPI,
        'STD constants' => array_map('defined', ['STDIN', 'STDOUT', 'STDERR']),
        'max_execution_time' => ini_get('max_execution_time'),
        'memory_limit' => ini_get('memory_limit'),
        'ignore_user_abort()' => ignore_user_abort(),
        'error_reporting()' => error_reporting(),
        'headers_sent()' => headers_sent(),
        'working folder' => getcwd(),
        'time zone of PHP' => date_default_timezone_get(),
        'locale of PHP' => setlocale(LC_ALL, '0'),
    ];
    foreach (get_defined_constants(true)['user'] as $name => $value) {
        $facts[$name] = $name === 'WP_START_TIMESTAMP' ? 'a time' : $value;
    }
    return $facts;
}

function request(): array
{
    $facts = ['$_GET' => $_GET, '$_POST' => $_POST, '$_REQUEST' => $_REQUEST, '$_COOKIE' => $_COOKIE];
    $facts += ['$_FILES' => $_FILES, '$argv' => isset($GLOBALS['argv']), '$argc' => isset($GLOBALS['argc'])];
    foreach (SERVER_KEYS as $key) {
        $facts["\$_SERVER[$key]"] = $key === 'argv' ? isset($_SERVER[$key]) : $_SERVER[$key] ?? null;
    }
    return $facts;
}

function wordpress(): array
{
    $facts = [
        'wp_doing_cron()' => wp_doing_cron(),
        'wp_doing_ajax()' => wp_doing_ajax(),
        'is_admin()' => is_admin(),
        'is_ssl()' => is_ssl(),
        '$pagenow' => $GLOBALS['pagenow'] ?? null,
        'site' => [get_current_blog_id(), site_url()],
        // To ask for the user would be to set one.
        'user' => $GLOBALS['current_user']->ID ?? null,
        'kses' => has_filter('content_save_pre', 'wp_filter_post_kses'),
        'files of wp-admin' => count(preg_grep('#/wp-admin/#', get_included_files())),
        'advanced-cache.php' => in_array(WP_CONTENT_DIR . '/advanced-cache.php', get_included_files(), true),
        'filesystem_method' => apply_filters('filesystem_method', 'ftpext', [], ABSPATH, false),
        'wp_mail_from' => apply_filters('wp_mail_from', 'wordpress@'),
        'time zone' => wp_timezone_string(),
        'locale' => get_locale(),
        'current_filter()' => current_filter(),
        'hooks in progress' => $GLOBALS['wp_current_filter'],
        'doing_action(action_scheduler_run_queue)' => doing_action('action_scheduler_run_queue'),
    ];
    foreach (COUNTED_HOOKS as $hook) {
        $facts["did_action($hook)"] = did_action($hook);
    }
    return $facts;
}

observe('must-use');
add_action('plugins_loaded', fn () => observe('plugins_loaded'));
add_action('init', fn () => observe('init'), 11);

add_action('observed', function (...$args) {
    observe('callback');
    note('callback', ['arguments' => $args, 'doing_cron lock' => get_transient('doing_cron')]);
    add_action('shutdown', fn () => observe('shutdown'));
    register_shutdown_function(function () {
        observe('after shutdown');
        note('after shutdown', ['hooks around' => Notes::$hooks]);
        \Plain\mark('observed', Notes::$seen);
    });
}, 10, 9);

foreach (HOOKS_AROUND as $hook) {
    add_action($hook, fn () => Notes::$hooks[] = implode(' > ', $GLOBALS['wp_current_filter']), PHP_INT_MIN);
}
add_action('action_scheduler_begin_execute', fn ($id, $context) => note('callback', ['context' => $context]), 10, 2);
