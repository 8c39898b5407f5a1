<?php

// What plugins do because wp-cron.php lets them. This needs plain.php.

namespace Habits;

use function Plain\mark;

function add_nightly(array $intervals): array
{
    return $intervals + ['nightly' => ['interval' => DAY_IN_SECONDS, 'display' => 'Each night']];
}

if (wp_doing_cron()) {
    add_filter('cron_schedules', add_nightly(...));
    add_action('backs_up', fn () => mark('backup'));
}

add_action('plugins_loaded', function () {
    if (defined('DOING_CRON')) {
        class Repair
        {
            public static function run(): void
            {
                mark('repair');
            }
        }
        add_action('repairs', [Repair::class, 'run']);
    }
});

add_action('imports', fn () => wp_insert_post([
    'post_title' => 'Imported',
    'post_content' => '<b>News</b><script>alert(1)</script>',
]));

// Stops early when its memory seems spent.
add_action('works_through', function ($items) {
    foreach (range(1, $items) as $item) {
        mark("item $item");
        if (memory_get_usage(true) >= 0.9 * wp_convert_hr_to_bytes(ini_get('memory_limit'))) {
            break;
        }
    }
    wp_die();
});

add_action('ends', function ($how) {
    add_action('shutdown', fn () => mark("deferred by $how"));
    match ($how) {
        'exit' => exit,
        'empty wp_die' => wp_die(),
        'wp_die' => wp_die('The feed is gone'),
    };
    mark('went on');
});

add_action('asks', fn () => mark('asks', [
    'cron' => wp_doing_cron(),
    'queue' => doing_action('action_scheduler_run_queue'),
]));

add_action('tells_memory', fn () => mark('memory', wp_convert_hr_to_bytes(ini_get('memory_limit'))));
