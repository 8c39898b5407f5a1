<?php

// Interval and cron schedules, overdue by a day; one disabled, one not yet due.

namespace Scn;

use Queuety\Queuety;

Queuety::schedule('scn_echo', ['from' => 'interval/é'])->every('1 hour')->on_queue('low');
Queuety::schedule('scn_configured', ['tag' => 'cron'])->cron('0 0 1 1 *');
Queuety::schedule('scn_fixed')->every('1 hour');
Queuety::scheduler()->disable('scn_fixed');
sql('update {schedules} set next_run = now() - interval 1 day');
Queuety::schedule('scn_plain')->every('1 day');
