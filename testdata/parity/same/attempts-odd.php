<?php

// Attempt limits that are zero, of the wrong type, set on an instance or already used up.

namespace Scn;

ZeroTries::dispatch('zero-tries', ALWAYS);
TriesOnInstance::dispatch('instance', ALWAYS);
raw(ZeroAttempts::class, ['fail' => ALWAYS] + NO_WAIT, 3);
foreach ([0, -1, '3', 3.5, true] as $limit) {
    raw(TwoTries::class, ['tag' => 'ignored', 'fail' => ALWAYS, '__queuety_runtime' => ['max_attempts' => $limit]]);
}
raw('scn_plain', ['fail' => ALWAYS, '__queuety_runtime' => 'junk']);
sql('UPDATE {jobs} SET attempts = 9 WHERE id = ' . Task::dispatch('none-left')->id());
sql('UPDATE {jobs} SET attempts = 254 WHERE id = ' . Task::dispatch('last-countable', ALWAYS)->id());

$revived = TwoTries::dispatch('revived', 2)->id();
later('retry', $revived);
