<?php

// Two per hour from config(). Old and failed runs do not count, and an alias counts apart.

namespace Scn;

sql("INSERT INTO {logs} (handler, event, created_at) VALUES ('scn_limited', 'completed', NOW() - INTERVAL 2 HOUR)");
raw(Limited::class, ['tag' => 'by-class']);
raw('scn_limited', ['tag' => 'fails', 'fail' => ALWAYS]);
foreach (range(1, 3) as $i) {
    raw('scn_limited', ['tag' => "r$i"]);
}
