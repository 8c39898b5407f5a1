<?php

// A step that is retried, and a burial that triggers compensation.

namespace Scn;

use Queuety\Queuety;

$definition = Queuety::workflow('retry')->then(FlakyStep::class)->build_runtime_definition();
$definition['steps'][0]['backoff'] = [0];
Queuety::dispatch_workflow_definition($definition);
Queuety::workflow('saga')
    ->then(Add::class)
    ->compensate_with(Undo::class)
    ->then(Broken::class)
    ->compensate_on_failure()
    ->max_attempts(1)
    ->dispatch();
