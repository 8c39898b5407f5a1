package rows

import "time"

// Clock is the database's time.
type Clock struct {
	// Now is in Unix seconds.
	Now int64
	// Offset is how far its zone is ahead of UTC.
	Offset time.Duration
}

// QueueGlance is a queue's unfinished jobs, each kind counted no further than was asked.
type QueueGlance struct {
	Queue                         string
	Paused                        bool
	Due, Delayed, Running, Buried int64
	// OldestDue is the earliest time at which a pending job became due, in Unix seconds, or 0.
	OldestDue int64
}

// Traffic is what the log says of a stretch of time.
type Traffic struct {
	// Failed counts attempts, whether or not their jobs were buried.
	Completed, Failed int64
	// Starts is how many attempts were measured. Waited is the sum of their seconds from due to started.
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
