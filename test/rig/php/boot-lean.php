<?php

/**
 * Plugin Name: Boot lean
 * Description: Registers no blocks and no widgets, which are a quarter of a boot.
 */

declare(strict_types=1);

array_map(static function (int $priority): void {
    $callbacks = array_keys($GLOBALS['wp_filter']['init'][$priority]);
    foreach (preg_grep('/^wp_widgets_init$|register_.*(block_core|core_block|comments_block)/', $callbacks) as $name) {
        remove_action('init', $name, $priority);
    }
}, array_keys($GLOBALS['wp_filter']['init']->callbacks));
