<?php

// Attribute handlers; an unregistered alias works only after its class name has been seen by the same process.

namespace Scn;

use Queuety\Queuety;

Queuety::dispatch('scn_attr', ['tag' => 'attr']);
Queuety::dispatch('scn_attr', ['tag' => 'attr-fails', 'fail' => ALWAYS]);
Queuety::queue()->dispatch('scn_attr_late', ['tag' => 'before'], max_attempts: 1);
Queuety::queue()->dispatch(AttributedUnregistered::class, ['tag' => 'by-class']);
Queuety::queue()->dispatch('scn_attr_late', ['tag' => 'after'], max_attempts: 1);
