<?php

// Output, warnings and unusual exceptions.

namespace Scn;

foreach (['echo', 'warning', 'type', 'unicode', 'empty'] as $how) {
    raw('scn_bad', ['how' => $how] + NO_WAIT, 2);
}
