package queue

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

const isolationCrashes = 2

// needsIsolation reports a job that has to run alone. It has been in two workers as they died, and only if
// it is alone in a third can it be buried without the risk that another job was to blame.
func needsIsolation(job *attempt.Job) bool {
	return job.Crashes >= isolationCrashes && job.IsLast()
}

// isolation empties a worker for such a job, and keeps it empty while the job runs.
type isolation struct {
	// running is set while the job runs, and waitUntil while the worker empties.
	running      bool
	waitUntil    time.Time
	backoffUntil time.Time
	failures     int
}

// request asks for the worker to be emptied, and reports whether that will be tried.
func (i *isolation) request() bool {
	if time.Now().Before(i.backoffUntil) {
		return false
	}
	i.waitUntil = time.Now().Add(isolationWait << min(i.failures, 16))
	return true
}

// mustWait reports whether claiming must wait.
func (i *isolation) mustWait(empty bool) bool {
	switch {
	case empty:
		i.running, i.waitUntil, i.failures = false, time.Time{}, 0
	case !i.waitUntil.IsZero() && time.Now().After(i.waitUntil):
		i.waitUntil, i.backoffUntil = time.Time{}, time.Now().Add(isolationBackoff)
		i.failures++
	}
	return i.isOn()
}

func (i *isolation) isOn() bool {
	return i.running || !i.waitUntil.IsZero()
}
