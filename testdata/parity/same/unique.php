<?php

// Duplicates collapse across queues; key order matters; a plain dispatch has no hash.

namespace Scn;

use Queuety\Queuety;

$p = ['tag' => 'a/é', 'n' => 1];
Queuety::dispatch('scn_plain', $p)->unique();
Queuety::dispatch('scn_plain', $p)->unique()->on_queue('low');
Queuety::dispatch('scn_plain', array_reverse($p))->unique();
Queuety::dispatch('scn_plain', $p);
Queuety::dispatch('scn_plain')->unique();
