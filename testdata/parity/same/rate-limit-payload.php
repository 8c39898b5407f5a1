<?php

// A limit in the payload.

namespace Scn;

foreach (range(1, 2) as $i) {
    raw('scn_fixed', ['tag' => "p$i", '__queuety_runtime' => ['rate_limit' => [1, 3600]]]);
}
