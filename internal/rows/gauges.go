package rows

import "time"

// MostCounted is where the metrics and the dashboard stop counting jobs, so that their cost does not grow with the backlog.
const MostCounted = 100_000

// Clock is the database's time.
type Clock struct {
	// Now is in Unix seconds.
	Now int64
	// Offset is how far its zone is ahead of UTC.
	Offset time.Duration
}

// QueueGauges are a queue's unfinished jobs, each kind counted no further than was asked.
type QueueGauges struct {
	Queue                         string
	Paused                        bool
	Due, Delayed, Running, Buried int64
	// OldestDue is how long the first job that waits for no other has been due, and OldestDueAt
	// is since when, in Unix seconds. Both are 0 if there is no such job.
	OldestDue   time.Duration
	OldestDueAt int64
}

// Traffic is what the log says of a stretch of time.
type Traffic struct {
	// Failed counts attempts, whether or not their jobs were buried.
	Completed, Failed int64
	// Starts is how many attempts were measured, or are stood for by a sample. Waited is the sum of their seconds from due to started.
	Starts, Waited, LongestWait int64
}

// Add extends t by another stretch.
func (t *Traffic) Add(other Traffic) {
	t.Completed += other.Completed
	t.Failed += other.Failed
	t.Starts += other.Starts
	t.Waited += other.Waited
	t.LongestWait = max(t.LongestWait, other.LongestWait)
}
