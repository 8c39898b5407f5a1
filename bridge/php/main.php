<?php

declare(strict_types=1);

namespace QueuetyWorker;

// The variables of wp-config.php and of plugins are globals only if the site is required at global scope.
// For the same reason this file sets no variable while the site can see it.
try {
    require Server::open();
    (new Server())->serve();
} catch (\Throwable $queuetyWorkerError) {
    Server::refuse($queuetyWorkerError);
}
