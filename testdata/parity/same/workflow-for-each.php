<?php

// For-each over items, over none, and with a failing item in each mode.

namespace Scn;

use Queuety\Queuety;
use Queuety\Enums\ForEachMode;

$squares = fn (ForEachMode $mode, ?int $quorum = null) => Queuety::workflow($mode->value)
    ->for_each('items', Square::class, 'squares', $mode, $quorum)
    ->then(Add::class)
    ->max_attempts(1);
$squares(ForEachMode::All)->dispatch(['items' => [2, 3]]);
$squares(ForEachMode::All)->dispatch(['items' => []]);
$squares(ForEachMode::All)->dispatch(['items' => [2, -1, 3]]);
$squares(ForEachMode::FirstSuccess)->dispatch(['items' => [-1, 4, 5]]);
$squares(ForEachMode::Quorum, 2)->dispatch(['items' => [6, -1, 7, 8]]);
