<?php

// Hooks for WP-Cron's events and Action Scheduler's actions. They need plain.php.

add_filter('cron_schedules', fn ($all) => $all + ['second' => ['interval' => 1, 'display' => 'Each second']]);

foreach (['act', 'other'] as $hook) {
    add_action($hook, fn ($tag, $until = null) => Plain\act(['tag' => $tag, 'until' => $until]), 10, 2);
}
add_action('throws', fn () => throw new DomainException('No luck'));
add_action('exits', fn () => exit());
add_action('fatal', fn () => eval('function strlen() {}'));
add_action('killed', fn () => posix_kill(getmypid(), 9));
add_action('hangs', fn () => sleep(600));
add_action('transaction', fn () => $GLOBALS['wpdb']->query('START TRANSACTION'));

// Schedules itself again for the very same time.
add_action('chain', function ($at) {
    Plain\mark('chain');
    if (substr_count(file_get_contents(getenv('TEST_DIR') . '/trace'), 'chain') < 3) {
        wp_schedule_single_event($at, 'chain', [$at]);
    }
});

// Schedules an event from a schedule that it read before it waited.
foreach (['a', 'b', 'c'] as $name) {
    add_action("schedules_$name", function ($tag) {
        wp_next_scheduled('act');
        Plain\act(['tag' => "schedules $tag", 'until' => 'schedule']);
        wp_schedule_single_event(time(), 'act', [$tag]);
    });
}

class ReportsCron extends Plain\Act
{
    public function handle(array $payload): void
    {
        Plain\mark($payload['tag'] . ' ' . json_encode([wp_doing_cron(), defined('DOING_CRON')]));
    }
}

add_action('reports', fn () => (new ReportsCron())->handle(['tag' => 'hook']));
