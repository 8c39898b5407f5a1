package rows

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// Grace is how long a worker may be silent before the others take it for dead.
const Grace = 12 * time.Second

// Worker is a member of the fleet.
type Worker struct {
	ID    int64
	Host  string
	PID   int
	Slots int
}

// Orphan is a job that a dead worker had claimed.
type Orphan struct {
	// Job has no payload, and only as many settings as its claim recorded.
	Job *attempt.Job
	// Started reports that the attempt has its started row. One that has none may still have begun a moment before the end.
	Started bool
	// Returned reports that its handler had, so that only its deferred work was left.
	Returned bool
	// OwesBurial is what Job.OwesBurialIfStale said when it was claimed.
	OwesBurial bool
	// Crashes is how many other workers had died while they held the job.
	Crashes int
}

// Holding is how a claim stands.
type Holding int

// The states of a claim.
const (
	// Changed is a row that someone has buried, retried, completed or deleted.
	Changed Holding = iota
	Held
	// TakenOver is a job that has been recovered, because this worker was taken for dead.
	TakenOver
)
