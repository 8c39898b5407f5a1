<?php

// Queue order beats priority, priority beats id; delayed jobs and unlisted queues are left alone.

namespace Scn;

use Queuety\Enums\Priority;

Task::dispatch('low-queue-urgent')->on_queue('low')->with_priority(Priority::Urgent);
foreach ([Priority::Low, Priority::High, Priority::Normal, Priority::Urgent, Priority::High] as $i => $p) {
    Task::dispatch("p{$p->value}-$i")->with_priority($p);
}
Task::dispatch('critical-queue')->on_queue('critical');
Task::dispatch('later')->delay(3600)->with_priority(Priority::Urgent);
Task::dispatch('overdue')->delay(-3600);
Task::dispatch('unlisted')->on_queue('elsewhere');
Task::dispatch('upper-case-queue')->on_queue('DEFAULT');
