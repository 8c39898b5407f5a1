// Package audit judges a chaos run by the handlers' own records, the tables and the faults that were injected.
// All times count from the start of the run.
package audit

import "time"

// Evidence is all that is known once the workers have stopped.
type Evidence struct {
	// Jobs are those that the producer dispatched.
	Jobs []Job
	// Runs come from the handlers, in the order in which they started.
	Runs    []Run
	Rows    map[int64]Row
	Batches map[int64]Batch
	// Leftovers counts the rows of each table that should be empty.
	Leftovers map[string]int

	// Absences are the times when a worker was frozen or cut off, and Deaths say when a worker was killed.
	Absences  []Absence
	Deaths    map[int]time.Duration
	KilledPHP map[int]bool

	// Rate is the limit of each limited handler, and GroupLimit that of the one concurrency group.
	Rate       Rate
	GroupLimit int
	// Quota has the windows of each key of the one quota. They count units, and every run.
	Quota []Rate
	// LeftFullKeys counts the jobs that were claimed although their keys, of another quota, were full from start to end.
	LeftFullKeys int
	// Spells are when the API refused all calls. One handler may make MostRefused in each.
	Spells      []Spell
	MostRefused int
}

// Job is a job as it was dispatched.
type Job struct {
	ID          int64
	Handler     string
	MaxAttempts int
	// Parent and Batch are 0 for none.
	Parent, Batch                       int64
	FailedPermanently, Limited, Grouped bool
	// Defers says that a successful run leaves work for its process's shutdown.
	Defers bool
	// Calls says that it calls the API, and fails only if that refuses.
	Calls bool
	// Units is 0 for a job that is not under the quota.
	Key, Units int
}

// Outcome is how a handler says that its run ended.
type Outcome string

// A run is Unfinished if it was killed or told to stop.
const (
	Unfinished Outcome = "unfinished"
	Succeeded  Outcome = "succeeded"
	Failed     Outcome = "failed"
)

// Run is one call of a handler.
type Run struct {
	Job int64
	// Worker numbers the worker processes: one that is started again gets a new number. PID is the handler's process.
	Worker, PID int
	// End is the handler's last sign of life.
	Start, End time.Duration
	Outcome    Outcome
	// Deferred is when the work that it left for shutdown was done, or 0.
	Deferred time.Duration
}

// Row is a job's row, with the counts of its log rows.
type Row struct {
	ID                         int64
	Status                     string
	Attempts                   int
	Error                      string
	Started, Completed, Buried int
}

// Batch is a batch's row.
type Batch struct {
	Pending, Failed int
	FailedIDs       []int64
	Finished        bool
}

// Absence is a time in which a worker could not report.
type Absence struct {
	Worker   int
	From, To time.Duration
}

// Spell is a time in which the API is down, or else IsTold: it says when to come back.
type Spell struct {
	From, To time.Duration
	IsTold   bool
}

// Rate allows Max successful runs to start in any Window.
type Rate struct {
	Max    int
	Window time.Duration
}
