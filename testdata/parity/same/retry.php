<?php

// Success on a later attempt, and burial, for both handler kinds.

namespace Scn;

use Queuety\Queuety;

Task::dispatch('third-time', 2);
Task::dispatch('never', ALWAYS);
Queuety::dispatch('scn_plain', ['tag' => 'classic-second', 'fail' => 1] + NO_WAIT);
Queuety::dispatch('scn_plain', ['tag' => 'classic-never', 'fail' => ALWAYS] + NO_WAIT)->max_attempts(2);
