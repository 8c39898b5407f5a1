<?php

declare(strict_types=1);

namespace QueuetyWorker;

// The variables of wp-config.php and of plugins are globals only if the site is required at global scope.
// For the same reason this file sets no variable while the site can see it.
try {
    Server::open();
    if (Host::call('ini_get', 'auto_prepend_file')) {
        require_once ini_get('auto_prepend_file'); // PHP does so only for a script in a file
    }
    require Server::$loader;
    (new Server())->serve();
} catch (\Throwable $queuetyWorkerError) {
    Server::refuse($queuetyWorkerError);
}
