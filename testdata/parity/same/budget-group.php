<?php

// Group budget 5: a job costing 6 is never admitted, even on an idle site.

namespace Scn;

Task::dispatch('fits')->concurrency_group('paid', 9)->cost_units(5);
Task::dispatch('never')->concurrency_group('paid', 9)->cost_units(6);
