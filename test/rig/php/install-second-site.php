<?php

/**
 * Adds the second site to a network. The argument "activate" activates the plugin there.
 */

declare(strict_types=1);

$siteId = wpmu_create_blog(DOMAIN_CURRENT_SITE, '/second/', 'Second', 1);
if (is_wp_error($siteId)) {
    wp_die($siteId);
}

if (in_array('activate', $argv, true)) {
    update_blog_option($siteId, 'active_plugins', ['queuety/queuety.php']);
}
