<?php

// Catch classes with unusual signatures, and the Job that they are given.

namespace Scn;

use Queuety\Queuety;

foreach ([Catch3::class, CatchVariadic::class, CatchThrows::class, CatchSeesJob::class, NotAHandler::class] as $catch) {
    Queuety::chain([new Task('first'), new TwoTries('second', ALWAYS)])->catch($catch)->dispatch();
}
Queuety::chain([['handler' => 'nobody', 'payload' => NO_WAIT]])->catch(Catch2::class)->dispatch();
