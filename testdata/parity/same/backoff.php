<?php

// Which backoff wins, and the delay after each attempt.

namespace Scn;

$failing = ['fail' => ALWAYS];
foreach ([0, 1, 7] as $spent) {
    foreach (['scn_plain', 'scn_fixed', OddBackoff::class] as $handler) {
        sql("UPDATE {jobs} SET attempts = $spent WHERE id = " . raw($handler, $failing, 200));
    }
    $linear = $failing + ['__queuety_runtime' => ['backoff' => 'linear']];
    sql("UPDATE {jobs} SET attempts = $spent WHERE id = " . raw('scn_plain', $linear, 200));
}
raw('scn_configured', $failing);
Stepped::dispatch('list', ALWAYS);
sql('UPDATE {jobs} SET attempts = 3 WHERE id = ' . Stepped::dispatch('last-entry-repeats', ALWAYS)->id());
SiteBackoff::dispatch('empty-list', ALWAYS);
foreach (['unknown', '', [300], ['200'], [], [-50], [[1]], [100.9], 500, null] as $backoff) {
    raw('scn_fixed', $failing + ['__queuety_runtime' => ['backoff' => $backoff]], 2);
    raw(Stepped::class, ['tag' => 'overruled', 'fail' => 1, '__queuety_runtime' => ['backoff' => $backoff]]);
}
