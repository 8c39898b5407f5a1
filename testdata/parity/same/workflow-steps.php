<?php

// Sequential, parallel, streaming and repeated steps.

namespace Scn;

use Queuety\Queuety;

Queuety::workflow('line')
    ->then(Add::class)
    ->parallel([Left::class, Right::class])
    ->then(Words::class)
    ->dispatch(['n' => 10]);
Queuety::workflow('loop')->then(Add::class, 'add')->repeat_until('add', 'enough')->dispatch();
