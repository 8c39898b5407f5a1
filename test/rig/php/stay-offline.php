<?php

/**
 * Plugin Name: Stay offline
 * Description: Drops mail, and refuses HTTP requests to anything but loopback.
 */

declare(strict_types=1);

add_filter('pre_wp_mail', '__return_true');

add_filter('pre_http_request', static function (mixed $response, array $args, string $url): mixed {
    if (in_array(parse_url($url, PHP_URL_HOST), ['127.0.0.1', '[::1]', 'localhost'], true)) {
        return $response;
    }

    return $response ?: new WP_Error('offline', 'This site makes requests only to loopback.');
}, PHP_INT_MAX, 3);
