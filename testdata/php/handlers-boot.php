<?php

// A plugin with bad habits: it keeps a top-level variable, prints, warns and leaves a buffer open.

$pluginVariable = 'from a plugin';
$serverAtBoot = $_SERVER;

echo "<p>printed at boot</p>\n";
trigger_error('warned at boot', E_USER_WARNING);
ob_start();

add_filter('pre_http_request', function ($response, $args, $url) {
    Plain\mark('request', $url);
    return new WP_Error('offline', 'No request leaves this site.');
}, 10, 3);
