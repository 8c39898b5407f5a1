<?php

/**
 * Installs WordPress at $QUEUETY_WORKER_PATH unless it is installed, with the address $WORDPRESS_URL
 * and the user "admin", whose password is $WORDPRESS_ADMIN_PASSWORD.
 */

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects -- WordPress is configured through constants.

foreach (['QUEUETY_WORKER_PATH', 'WORDPRESS_URL', 'WORDPRESS_ADMIN_PASSWORD'] as $variable) {
    if ((string) getenv($variable) === '') {
        fwrite(STDERR, "Set $variable.\n");
        exit(1);
    }
}

// A trace would show passwords.
ini_set('zend.exception_ignore_args', '1');

// WordPress exits with status 0 when it cannot reach its database.
register_shutdown_function(static function (): void {
    if (!defined('SITE_IS_INSTALLED')) {
        fwrite(STDERR, "\nWordPress was not installed.\n");
        exit(1);
    }
});

define('WP_INSTALLING', true);
define('WP_SITEURL', getenv('WORDPRESS_URL'));
$_SERVER['HTTP_HOST'] = parse_url(WP_SITEURL, PHP_URL_HOST);

require getenv('QUEUETY_WORKER_PATH') . '/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

if (!is_blog_installed()) {
    // The image cannot send the welcome mail.
    add_filter('pre_wp_mail', '__return_true');
    wp_install('Queuety', 'admin', 'admin@example.test', false, '', wp_slash(getenv('WORDPRESS_ADMIN_PASSWORD')));
    echo 'Installed WordPress at ', WP_SITEURL, "\n";
}

define('SITE_IS_INSTALLED', true);
