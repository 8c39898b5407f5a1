<?php

// A limited job that fails gives its place back, so the next one keeps its turn.

namespace Scn;

foreach (range(1, 4) as $i) {
    raw('scn_fixed', ['tag' => "limited $i", 'fail' => ALWAYS, '__queuety_runtime' => ['rate_limit' => [1, 3600]]], 2);
    raw('scn_plain', ['tag' => "free $i"]);
    raw('scn_plain', ['tag' => "free $i again"]);
}
