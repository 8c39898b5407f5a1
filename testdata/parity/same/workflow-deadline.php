<?php

// An overdue workflow: only a worker's periodic check fails it, flush does not.

namespace Scn;

use Queuety\Queuety;

Queuety::workflow('late')
    ->delay(hours: 1)
    ->then(Add::class)
    ->must_complete_within(minutes: 5)
    ->on_deadline(Overdue::class)
    ->dispatch();
sql('update {workflows} set deadline_at = now() - interval 1 minute');
Task::dispatch('beside');
