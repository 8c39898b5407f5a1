<?php

/**
 * Installs WordPress. The argument "activate" activates the plugin; "network" also creates a network.
 */

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects -- WordPress is configured through constants.

define('WP_SITEURL', 'http://' . $_SERVER['HTTP_HOST']);

require ABSPATH . 'wp-admin/includes/upgrade.php';

$email = 'admin@' . $_SERVER['HTTP_HOST'];
wp_install('Example', 'admin', $email, false, '', wp_generate_password());

if (in_array('activate', $argv, true)) {
    // activate_plugin() refuses a WordPress older than the plugin's header asks for, as Debian 12's is.
    update_option('active_plugins', ['queuety/queuety.php']);
}

if (in_array('network', $argv, true)) {
    foreach ($wpdb->tables('ms_global') as $name => $table) {
        $wpdb->$name = $table;
    }
    install_network();
    $result = populate_network(1, $_SERVER['HTTP_HOST'], $email, 'Example network');
    if (is_wp_error($result)) {
        wp_die($result);
    }
}
