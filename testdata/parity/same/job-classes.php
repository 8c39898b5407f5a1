<?php

// Constructor payloads and enums, and failed() in each of its situations.

namespace Scn;

use Queuety\Queuety;

$job = new Typed(Tier::Gold, Level::Two, [Tier::Free, 1, ['a' => null]], 2.0);
$job->note = 'stored but not restored';
Queuety::dispatch($job);
Typed::dispatch(Tier::Free);
raw(Typed::class, ['tier' => 'platinum']);
raw(Typed::class, ['tier' => 'gold', 'price' => 'high']);
raw(Task::class);
BadFailedHook::dispatch('hook-throws', ALWAYS);
Stateful::dispatch('same-object', ALWAYS);
HookDispatches::dispatch('hook-dispatches', ALWAYS);
raw(ClassicWithHook::class, ['fail' => ALWAYS]);
