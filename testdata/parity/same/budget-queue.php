<?php

// Queue budget 5 with 3 in use: cost 2 fits, cost 3 does not.

namespace Scn;

held(Task::dispatch('running elsewhere')->on_queue('budget')->cost_units(3)->id(), 1, 0);
Task::dispatch('fits')->on_queue('budget')->cost_units(2);
Task::dispatch('too-much')->on_queue('budget')->cost_units(3);
