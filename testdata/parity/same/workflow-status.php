<?php

// Claiming by workflow status: a paused workflow's queued step runs; cancelled, failed and missing ones do not.

namespace Scn;

use Queuety\Queuety;

Queuety::pause_workflow(Queuety::workflow('paused')->then(Add::class)->then(Add::class)->dispatch());
Queuety::cancel_workflow(Queuety::workflow('cancelled')->then(Add::class)->dispatch());
sql("update {workflows} set status = 'failed' where id = " . Queuety::workflow('failed')
    ->then(Add::class)
    ->dispatch());
Queuety::queue()->dispatch(Add::class, workflow_id: 9999, step_index: 0);
