<?php

// What reaches a handler: escaping, numbers, lists and reserved keys.

namespace Scn;

use Queuety\Queuety;

Queuety::dispatch('scn_echo', ['url' => 'a/b', 'text' => "é🚀<&>'\"\n\x7f\0", 'o' => new \stdClass(), 'z' => null]);
Queuety::dispatch('scn_echo', ['big' => PHP_INT_MAX, 'f' => 1.0, 'e' => 1e25, 'small' => 0.00001, '' => 1, 5 => 2]);
Queuety::dispatch('scn_echo', [3, 2, 1]);
Queuety::dispatch('scn_echo');
Queuety::dispatch('scn_echo', ['b' => 1, 'a' => 2, '__chain_catch' => 'X', '__for_each' => 1] + NO_WAIT);
foreach (['', 'null', '{}', ' {"a": 1.0, "b": 2, "a": 3, "n": 99999999999999999999} '] as $stored) {
    sql("UPDATE {jobs} SET payload = '$stored' WHERE id = " . raw('scn_echo'));
}
