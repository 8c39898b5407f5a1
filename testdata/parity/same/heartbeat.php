<?php

// Progress data stays on the row; an empty beat keeps it.

namespace Scn;

use Queuety\Queuety;

Queuety::dispatch('scn_beat');
