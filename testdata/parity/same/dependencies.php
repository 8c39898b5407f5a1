<?php

// A parent that completes later, is buried, is missing or is on another queue.

namespace Scn;

use Queuety\Enums\Priority;

$parent = Task::dispatch('parent', 1)->on_queue('low')->id();
Task::dispatch('sibling')->on_queue('low');
Task::dispatch('child')->after($parent)->on_queue('critical')->with_priority(Priority::Urgent);
Task::dispatch('orphan')->after(9999);
Task::dispatch('child-of-buried')->after(TwoTries::dispatch('buried', ALWAYS)->id());
