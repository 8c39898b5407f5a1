<?php

// Order of layers, and the row's status as the code after $next sees it.

namespace Scn;

Wrapped::dispatch('layers', 0, ['outer', 'junk', 'inner']);
Wrapped::dispatch('fails-once', 1, ['outer']);
Wrapped::dispatch('refused', 0, ['throw-before']);
