<?php

// Attribute handlers; one that is not registered is found by its class name, and not by its alias.

namespace Scn;

use Queuety\Queuety;

Queuety::dispatch('scn_attr', ['tag' => 'attr']);
Queuety::dispatch('scn_attr', ['tag' => 'attr-fails', 'fail' => ALWAYS]);
Queuety::queue()->dispatch('scn_attr_late', ['tag' => 'before'], max_attempts: 1);
Queuety::queue()->dispatch(AttributedUnregistered::class, ['tag' => 'by-class']);
