<?php

// Handlers that say which site they ran on.

namespace Network;

function mark($tag)
{
    global $wpdb;
    \Plain\mark($tag, [
        'site' => get_current_blog_id(), 'host' => $_SERVER['HTTP_HOST'] . $_SERVER['REQUEST_URI'],
        'prefix' => $wpdb->prefix, 'switched' => ms_is_switched(), 'https' => is_ssl(), 'shop' => function_exists('WC'),
    ]);
}

if (getenv('TEST_DIR')) {
    file_put_contents(getenv('TEST_DIR') . '/boots', get_current_blog_id() . "\n", FILE_APPEND);
    if (file_exists(getenv('TEST_DIR') . '/break-' . get_current_blog_id())) {
        throw new \LogicException('This site is broken.');
    }
}

add_action('network_test', __NAMESPACE__ . '\mark');

add_action('plugins_loaded', static function () {
    if (!interface_exists(\Queuety\Handler::class)) {
        return;
    }

    class Job implements \Queuety\Handler
    {
        public function handle(array $payload): void
        {
            mark($payload['tag']);
        }

        public function config(): array
        {
            return [];
        }
    }
});

class Where extends \Plain\Act
{
    public function handle(array $payload): void
    {
        mark($payload['tag']);
    }
}
