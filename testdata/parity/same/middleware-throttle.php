<?php

// After two exceptions a healthy job of the same class is refused, and that uses up its attempts.

namespace Scn;

Wrapped::dispatch('bad', ALWAYS, ['throttle']);
Wrapped::dispatch('healthy', 0, ['throttle']);
