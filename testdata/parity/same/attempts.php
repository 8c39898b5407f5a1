<?php

// Which attempt limit wins: payload, then class or config() or attribute, then the row.

namespace Scn;

use Queuety\Queuety;

TwoTries::dispatch('class-beats-row', ALWAYS)->max_attempts(5);
Queuety::dispatch('scn_configured', ['tag' => 'config-beats-row', 'fail' => ALWAYS] + NO_WAIT)->max_attempts(5);
Queuety::dispatch('scn_attr_default', ['tag' => 'attribute-default-beats-row', 'fail' => ALWAYS] + NO_WAIT)
    ->max_attempts(1);
Queuety::dispatch(
    TwoTries::class,
    ['tag' => 'payload-beats-class', 'fail' => ALWAYS, '__queuety_runtime' => ['max_attempts' => 4]]
);
Task::dispatch('row-zero', ALWAYS)->max_attempts(0);
MaxExceptions::dispatch('max-exceptions', ALWAYS);
