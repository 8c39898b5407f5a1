// Package history is the table of the runs of events and actions, those that wait to be tried again among them.
package history

import (
	"math"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
)

// Kind says which scheduler a run belongs to.
type Kind string

// The kinds.
const (
	Event  Kind = "event"
	Action Kind = "action"
)

// Outcome is how far a run has come. It is a stored format.
type Outcome string

// The outcomes.
const (
	// Waiting is a retry that has yet to start.
	Waiting   Outcome = "waiting"
	Running   Outcome = "running"
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	// Stopped was cut short by its worker's stop, and Lost by its worker's death.
	Stopped Outcome = "stopped"
	Lost    Outcome = "lost"
)

// Failures are the outcomes of the runs that have ended badly.
var Failures = []Outcome{Failed, Stopped, Lost}

// Run is one attempt at an event or an action.
type Run struct {
	// ID is what people see. Token names the run before it has a row, so that writing it twice changes nothing.
	ID, Token int64
	// Claim is the token of the claim that it was taken with, and WorkerID whose that was.
	Claim, WorkerID int64
	Kind            Kind
	Hook, Group     string
	// Attempt counts from 1. FreeRetries are those that an API's request to wait has earned it.
	Attempt, FreeRetries int
	Outcome              Outcome
	// The times are UTC, and zero until they have come.
	DueAt, StartedAt, EndedAt time.Time
	// WaitedFor is what a run that started late has waited for longest, as a phrase, if that is known.
	WaitedFor string
	// Failure of one that Succeeded is that of its deferred work.
	Failure attempt.Failure
	attempt.Report
}

// Retry returns the run's next attempt.
func (r *Run) Retry(at time.Time) *Run {
	return &Run{
		Token: r.RetryToken(), Kind: r.Kind, Hook: r.Hook, Group: r.Group, Attempt: r.Attempt + 1, FreeRetries: r.FreeRetries,
		Outcome: Waiting, DueAt: at, Report: attempt.Report{Arguments: r.Arguments, Plugin: r.Plugin},
	}
}

// RetryToken is that of its next attempt. It follows from its own, so a run cannot be retried twice. It is a stored format.
func (r *Run) RetryToken() int64 {
	return (r.Token*6364136223846793005 + 1442695040888963407) & math.MaxInt64
}

// CanRetry is false if its arguments or its hook's name were not stored whole.
func (r *Run) CanRetry() bool {
	return r.Arguments != nil && len(r.Hook) < database.ClassBytes-len("…")
}
