<?php

// Names that lead to no handler, or to a class that cannot be one.

namespace Scn;

$names = [
    'nobody', 'SCN_PLAIN', 'scn_task_alias', NotAHandler::class, NeedsArgument::class, Unfinished::class, Add::class,
    '__queuety_delay', '__queuety_state_machine_action', 'scn\plain', '\Scn\Task',
];
foreach ($names as $name) {
    raw($name, ['tag' => $name] + NO_WAIT, 2);
}
