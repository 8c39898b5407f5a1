<?php

// One place of the group is taken by another worker, whatever the letter case.

namespace Scn;

held(Grouped::dispatch('running elsewhere')->id(), 1, 0);
Task::dispatch('limit-2')->concurrency_group('api', 2);
Task::dispatch('other-group')->concurrency_group('mail', 1);
Task::dispatch('limit-1')->concurrency_group('API', 1);
