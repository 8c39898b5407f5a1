<?php

// A state machine whose action succeeds, and one whose action fails for good.

namespace Scn;

use Queuety\Queuety;
use Queuety\Enums\StateMachineStatus;

foreach ([false, true] as $decline) {
    $id = Queuety::machine('order')
        ->state('open')->on('pay', 'charging')
        ->state('charging')->action(Charge::class)->on('charged', 'paid')
        ->state('paid', StateMachineStatus::Completed)
        ->max_attempts(1)
        ->dispatch(['order' => 7]);
    later('machine_event', $id, 'pay', ['decline' => $decline]);
}
