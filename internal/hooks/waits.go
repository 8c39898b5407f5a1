package hooks

import "time"

// waits are what a backlog has waited for, by the phrase for each.
type waits struct {
	current string
	// began is when the current one did, and since when it was last added to the past.
	began, since time.Time
	past         map[string]pastWait
}

type pastWait struct {
	total time.Duration
	end   time.Time
}

// note says what it waits for from now on.
func (w *waits) note(subject string) {
	now := time.Now()
	if w.past == nil {
		w.past = map[string]pastWait{}
	}
	if w.current != "" {
		w.past[w.current] = pastWait{w.past[w.current].total + now.Sub(w.since), now}
	}
	if subject != w.current {
		w.began = now
	}
	w.current, w.since = subject, now
}

// longest returns what has taken most of the time since then, or nothing if this worker has seen too little of that time to tell.
func (w *waits) longest(since time.Time) (subject string) {
	w.note(w.current)
	var most, all time.Duration
	for candidate, wait := range w.past {
		length := max(min(wait.total, wait.end.Sub(since)), 0)
		if all += length; length > most {
			subject, most = candidate, length
		}
	}
	if most < time.Since(since)-all {
		return ""
	}
	return subject
}
