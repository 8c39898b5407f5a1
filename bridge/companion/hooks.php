<?php

declare(strict_types=1);

namespace QueuetyWorkerCompanion;

// The worker's own PHP processes store their limits without this file.
if (defined('ABSPATH') && PHP_VERSION_ID >= 80200 && !class_exists('QueuetyWorker\Server', false)) {
    add_action('plugins_loaded', static function (): void {
        if (class_exists('Queuety\Queuety', false)) {
            $limits = new DispatchLimits();
            $limits->watchDispatches();
            add_action('wp_loaded', [$limits, 'endBoot'], PHP_INT_MAX, 0);
            add_action('shutdown', [$limits, 'endRequest'], PHP_INT_MAX, 0);
        }
    }, 11);
}
