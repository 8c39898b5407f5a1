// Package rows holds the values that several features pass to each other: a stored job, its need and its result.
// A type that only one package reads from the database lives with its SQL.
package rows

import (
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// Lane is the pending jobs of one queue at one priority. The claim index holds them in the order of their ids.
type Lane struct {
	Queue    int `db:"queue"` // index into the worker's queues
	Priority int `db:"priority"`
}

// Survey is a quick look at all queues.
type Survey struct {
	// Now is the database's UTC clock, in Unix seconds.
	Now int64
	// Newest is the highest pending id of each lane that has any, paused queues aside.
	Newest map[Lane]int64
}

// Stored is a job as its row has it.
type Stored struct {
	ID          int64
	Lane        Lane
	Attempts    int
	MaxAttempts int
	DueAt       int64 // comparable with Survey.Now
	// Dependent reports that the job waits for its parent or its workflow.
	Dependent bool
	Need      Need

	// A scan leaves out the rest.
	WorkflowID, StepIndex, BatchID *int64
	BatchCancelled                 bool
	// Created is created_at as a number.
	Created     int64
	PayloadSize int64
	// Payload is nil if it is too large to be read before the job is known to be wanted.
	Payload []byte
	Ties    Ties
}

// Need is what a job asks for in order to start.
type Need struct {
	Handler    string
	Queue      string
	Group      string
	GroupLimit int
	Cost       int64
	// LargePayload asks for a share of the worker's memory. No row says so; the worker finds out.
	LargePayload bool
	// Charge asks for room in a quota. Only the need of a wait has one.
	Charge Charge
	// Turn names the turn that the job has in its quotas, if it has one.
	Turn string
	// Job is who asks, where that is known. Only the wait of a job that has been tried in an outage keeps it.
	Job int64
}

// Of returns the need as that of one job.
func (n Need) Of(job int64) Need {
	n.Job = job
	return n
}

// HidesInPayload reports that jobs whose rows are alike may differ in this need.
func (n Need) HidesInPayload() bool {
	return n.LargePayload || n.Job != 0 || (n.Charge.Quota != nil && n.Charge.Quota.Per != "")
}

// With applies a Go handler's group and cost to a job that was dispatched, from PHP, without them.
func (n Need) With(defaults attempt.RowDefaults) Need {
	if n.Group == "" && defaults.Group != "" {
		n.Group, n.GroupLimit = defaults.Group, defaults.GroupLimit
	}
	if n.Cost == 1 && defaults.Cost > 0 {
		n.Cost = int64(defaults.Cost)
	}
	return n
}

// Ties are what ties a job to others.
type Ties struct {
	// Awaited reports that a job depends on it, or that it is the last of a batch. Unique reports that it stands in for its like.
	Awaited, Unique bool
	// ReadySeconds is how long ago its retry came due, or its parent completed, if either did. It may be one too many.
	ReadySeconds *int64
}

// Fold is the form in which names are equal when SQL finds them equal in spite of case and trailing spaces.
func Fold(name string) string {
	return strings.ToLower(strings.TrimRight(name, " "))
}

// HasQueue compares names as the database does.
func HasQueue(queues []string, name string) bool {
	return slices.ContainsFunc(queues, func(queue string) bool { return Fold(queue) == Fold(name) })
}
