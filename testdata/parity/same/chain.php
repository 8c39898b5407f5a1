<?php

// A chain that completes, and chains that break with each catch signature.

namespace Scn;

use Queuety\Queuety;

Queuety::chain([new Task('a1'), ['handler' => 'scn_echo', 'payload' => ['k' => 1]], new Task('a3', 1)])
    ->catch(Catch0::class)
    ->dispatch();
foreach ([Catch0::class, Catch1::class, Catch2::class, 'NoSuchClass'] as $i => $catch) {
    Queuety::chain([new TwoTries("b$i", ALWAYS), new Task("unreached$i")])->catch($catch)->dispatch();
}
Task::with_chain([new Grouped('only-listed-jobs')])->dispatch();
