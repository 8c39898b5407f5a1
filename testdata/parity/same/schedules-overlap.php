<?php

// Each overlap policy, with a job of the same handler still pending.

namespace Scn;

use Queuety\Queuety;

foreach (['allow' => 'scn_plain', 'skip' => 'scn_echo', 'buffer' => 'scn_fixed'] as $policy => $handler) {
    Queuety::dispatch($handler)->on_queue('elsewhere');
    Queuety::schedule($handler)->every('1 hour 30 minutes');
    sql("UPDATE {schedules} SET overlap_policy = '$policy' WHERE handler = '$handler'");
}
sql('UPDATE {schedules} SET next_run = NOW() - INTERVAL 1 DAY');
