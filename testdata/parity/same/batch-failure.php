<?php

// catch on the first failure only; then only with allow_failures; odd callbacks and a missing row.

namespace Scn;

use Queuety\Queuety;

batch([new TwoTries('a', ALWAYS), new Task('b'), new TwoTries('c', ALWAYS)]);
batch([new Task('d'), new TwoTries('e', ALWAYS)], allowFailures: true);
batch([['handler' => 'nobody', 'payload' => NO_WAIT]]);
sql('DELETE FROM {batches} WHERE id = ' . batch([new Task('no-batch')]));
sql('UPDATE {batches} SET finished_at = NOW() WHERE id = ' . batch([new TwoTries('finished-batch', ALWAYS)]));
Queuety::create_batch([new Task('no-options')])->dispatch();
Queuety::create_batch([new Task('f')])->then(ThenBare::class)->finally(ThenDispatches::class)->dispatch();
Queuety::create_batch([new Task('g')])->then('NoSuchClass')->finally(Last::class)->dispatch();
