<?php

// Hooks that watch how Action Scheduler's actions run. They need plain.php.

// Marks an overlap if another action has the same line.
foreach (['step', 'other_step'] as $hook) {
    add_action($hook, function ($line, $number) {
        $lock = fopen(getenv('TEST_DIR') . "/line-$line", 'c');
        flock($lock, LOCK_EX | LOCK_NB) || Plain\mark('overlap');
        Plain\mark("$line $number");
        usleep(2000);
    }, 10, 2);
}

// Fails as often as its argument says.
add_action('flaky', function ($failures) {
    Plain\mark('flaky');
    echo 'Trying';
    if (substr_count(file_get_contents(getenv('TEST_DIR') . '/trace'), 'flaky') <= $failures) {
        throw new DomainException('Not yet');
    }
});

add_action('api_call', function ($url) {
    Plain\mark('api');
    if (wp_remote_retrieve_response_code(wp_remote_get($url)) !== 200) {
        throw new RuntimeException('Refused');
    }
});

// Some plugins listen only from inside their action.
add_action('fatal', function () {
    add_action('action_scheduler_unexpected_shutdown', function ($id, $error) {
        Plain\mark('unexpected shutdown, ' . ActionScheduler::store()->get_status($id), $error['message']);
    }, 10, 2);
}, 1);

add_action('vetoed', fn () => add_action('action_scheduler_after_execute', fn () => throw new Exception('Vetoed')));
