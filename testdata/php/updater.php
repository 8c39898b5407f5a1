<?php

// Answers for api.wordpress.org, and marks the trace wherever the automatic updater runs. This needs plain.php.

add_filter('pre_http_request', function ($response, $args, $url) {
    $offers = ['response' => ['code' => 200], 'headers' => [], 'body' => '{"offers":[],"translations":[]}'];
    $nothing = ['body' => '{"plugins":[],"themes":[],"translations":[],"no_update":[]}'] + $offers;
    if (parse_url($url, PHP_URL_HOST) !== 'api.wordpress.org') {
        return $response;
    }
    return str_contains($url, '/core/version-check/') ? $offers : $nothing;
}, 10, 3);

// The updater releases this lock at the end of each run.
add_action('delete_option_auto_updater.lock', fn () => Plain\mark('updater under ' . PHP_SAPI));
