<?php

// A paused queue is skipped, a resumed one is not.

namespace Scn;

use Queuety\Queuety;

Task::dispatch('paused')->on_queue('critical');
Task::dispatch('resumed')->on_queue('low');
Queuety::pause('critical');
Queuety::pause('low');
Queuety::resume('low');
