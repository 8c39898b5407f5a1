<?php

// Recovery: retry, burial without hooks or webhooks, a fresh claim, and jobs of the engine.

namespace Scn;

use Queuety\Queuety;

held(Task::dispatch('retried')->id(), 1, 3600);
held(Queuety::dispatch('scn_plain', ['tag' => 'default-backoff'])->on_queue('elsewhere')->id(), 2, 3600);
held(Task::dispatch('still-fresh')->id(), 1, 5);
held(TwoTries::dispatch('no-hook')->id(), 2, 3600);
held(Queuety::chain([new Task('no-catch')])->catch(Catch0::class)->dispatch(), 3, 3600);
Queuety::workflow('stale')->then(Add::class)->dispatch();
held(6, 3, 3600);
Queuety::machine('stale')->state('charging')->action(Charge::class)->dispatch();
held(7, 3, 3600);
held(raw('nobody', attempts: 3), 1, 3600);
