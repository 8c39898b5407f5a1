<?php

/**
 * Boots the site ahead of a script, and makes every failure show in the exit status.
 * The host and the path of the request come from the environment.
 */

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects -- WordPress is configured through constants.

$_SERVER += [
    'SERVER_PORT' => '80',
    'SERVER_PROTOCOL' => 'HTTP/1.1',
    'REQUEST_METHOD' => 'GET',
    'REMOTE_ADDR' => '127.0.0.1',
    'HTTP_USER_AGENT' => '',
];

define('WP_DISABLE_FATAL_ERROR_HANDLER', true);

$wp_filter['wp_die_handler'][10][] = [
    'accepted_args' => 0,
    'function' => static fn () => static function (string|WP_Error $message): never {
        throw new RuntimeException(strip_tags(is_string($message) ? $message : $message->get_error_message()));
    },
];

// A site that is not installed, or is in maintenance, exits with status 0.
register_shutdown_function(static function (): void {
    if (!defined('RIG_BOOTED')) {
        fwrite(STDERR, "WordPress exited before it had booted.\n");
        exit(1);
    }
});

require dirname(__DIR__) . '/wordpress/wp-load.php';

define('RIG_BOOTED', true);
