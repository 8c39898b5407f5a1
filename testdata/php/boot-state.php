<?php

// What plugins decide, make up and defer once in a request, while it boots. This needs plain.php.

namespace BootState;

use function Plain\mark;

class Boot
{
    public static string $greeting;
    public static array $madeUp;
}

Boot::$greeting = get_option('greeting', 'unset');
Boot::$madeUp = ['id' => bin2hex(random_bytes(8)), 'random' => mt_rand(), 'began' => $_SERVER['REQUEST_TIME_FLOAT']];

if (getenv('TEST_DIR')) {
    add_action('shutdown', fn () => mark('deferred', Boot::$madeUp));
}

class Greets extends \Plain\Act
{
    public function handle(array $payload): void
    {
        mark('greets ' . Boot::$greeting, Boot::$madeUp);
    }
}

add_action('greets', fn () => (new Greets())->handle([]));

// A mail queue whose sender cancels itself if the queue was off when its request began.
$isQueueOn = (bool) get_option('mail_queue');
add_action('sends_mail', function () use ($isQueueOn) {
    $isQueueOn || wp_clear_scheduled_hook('sends_mail');
    mark($isQueueOn ? 'mail sent' : 'mail canceled');
});
