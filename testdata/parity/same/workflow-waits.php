<?php

// Delays, signals, sub-workflows and workflows that wait for those they started.

namespace Scn;

use Queuety\Queuety;

$child = fn () => Queuety::workflow('child')->then(Add::class);
Queuety::workflow('delayed')->then(Add::class)->delay(hours: 1)->then(Add::class)->dispatch();
$waiting = Queuety::workflow('signalled')->wait_for_signal('go', 'answer')->then(Add::class)->dispatch();
later('signal', $waiting, 'go', ['by' => 'a/é']);
Queuety::workflow('unsignalled')->then(Add::class)->wait_for_signal('never')->dispatch();
Queuety::workflow('parent')->run_workflow('child', $child())->then(Left::class)->dispatch(['n' => 5]);
Queuety::workflow('spawner')
    ->start_workflows('items', $child())
    ->wait_for_workflows('started_workflow_ids', result_key: 'results')
    ->then(Right::class)
    ->dispatch(['items' => [1, 2]]);
