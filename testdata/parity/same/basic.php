<?php

// Classic handlers by alias and by class name, a job class, WordPress calls, and a job that dispatches jobs.

namespace Scn;

use Queuety\Queuety;

Queuety::dispatch('scn_plain', ['tag' => 'alias']);
Queuety::dispatch(Plain::class, ['tag' => 'class-name']);
Task::dispatch('job-class');
Queuety::dispatch('scn_wp', ['value' => 'hello']);
Queuety::dispatch('scn_spawn', ['depth' => 2]);
Queuety::batch([['handler' => 'scn_plain'], ['handler' => 'scn_configured', 'payload' => ['tag' => 'bulk']]]);
