package rows

import "time"

// QueueGauges are the figures of a queue that monitoring reads often. The counts stop at a bound.
type QueueGauges struct {
	Queue  string
	Paused bool
	Due    int64
	Buried int64
	// OldestDue is how long the first job that waits for no other has been due.
	OldestDue time.Duration
}
