// Package rows holds the values that pass between the SQL in wpdb and the worker and its limiter.
// They are internal so that the SQL can change without breaking anyone's program.
package rows

import "strings"

// Scope is what a store is opened for.
type Scope struct {
	// Queues are in the order in which they are worked.
	Queues []string
}

// Lane is the pending jobs of one queue at one priority. The claim index holds them in the order of their ids.
type Lane struct {
	Queue    int `db:"queue"` // index into Scope.Queues
	Priority int `db:"priority"`
}

// Survey is a quick look at all queues.
type Survey struct {
	// Now is the database's UTC clock, in Unix seconds.
	Now int64
	// Newest is the highest pending id of each lane that has any, paused queues aside.
	Newest map[Lane]int64
}

// Pending is enough of a pending job to tell whether it can run.
type Pending struct {
	ID          int64
	Attempts    int
	MaxAttempts int
	DueAt       int64 // comparable with Survey.Now
	// Blocked reports that the job waits for its parent or its workflow.
	Blocked bool
	Need    Need
}

// Need is what a job asks of the limiter.
type Need struct {
	Handler    string
	Queue      string
	Group      string
	GroupLimit int
	Cost       int64
}

// Locked is a pending job that a claim's transaction holds.
type Locked struct {
	ID          int64
	Attempts    int
	MaxAttempts int
	Priority    int
	Need        Need
	WorkflowID  *int64
	StepIndex   *int64
	BatchID     *int64
	Created     int64
	// Owned reports that one of our workers claimed this attempt, and Held that it is also alive.
	Owned, Held bool
	Crashes     int
	PayloadSize int64
	// Payload is nil if it is too large to be read before the job is known to be wanted.
	Payload []byte
}

// Fold is the form in which names are equal when SQL finds them equal in spite of case and trailing spaces.
func Fold(name string) string {
	return strings.ToLower(strings.TrimRight(name, " "))
}

// Counts are the jobs of one queue, by status.
type Counts struct {
	Queue      string
	Paused     bool
	Pending    int64
	Processing int64
	Completed  int64
	Failed     int64
	Buried     int64
}
