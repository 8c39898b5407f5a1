<?php

// Lock middleware with a free and an expired lock, which a failure releases too.

namespace Scn;

sql("INSERT INTO {locks} (lock_key, owner, expires_at) VALUES ('scn-overlap-old', 'other', NOW() - INTERVAL 1 HOUR)");
Wrapped::dispatch('free', 1, ['unique', 'overlap', 'timeout']);
Wrapped::dispatch('old', 0, ['overlap']);
Wrapped::dispatch('list-throws', 0, ['broken']);
