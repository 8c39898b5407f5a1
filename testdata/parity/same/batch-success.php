<?php

// then and finally fire once; a throwing then does not stop finally; an empty batch never finishes.

namespace Scn;

use Queuety\Queuety;

Queuety::create_batch([new Task('a'), new Task('b', 1), ['handler' => 'scn_plain']])
    ->name('ok')
    ->then(Then::class)
    ->catch(Caught::class)
    ->finally(Last::class)
    ->dispatch();
Queuety::create_batch([new Grouped('c')])->then(ThenThrows::class)->finally(Last::class)->dispatch();
Queuety::create_batch([])->then(Then::class)->finally(Last::class)->dispatch();
