package rows

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// Source is where a rate limit comes from.
type Source string

// The sources.
const (
	FromOperator   Source = "operator"
	FromDispatch   Source = "dispatch"
	FromBoot       Source = "boot"
	FromPayload    Source = "payload"
	FromMiddleware Source = "middleware"
	FromConfig     Source = "config"
)

// Precedence lists the sources, strongest first.
var Precedence = []Source{FromOperator, FromDispatch, FromBoot, FromPayload, FromMiddleware, FromConfig}

// Rule is a handler's rate limit according to one source.
type Rule struct {
	Handler string
	Source  Source
	Limit   policy.Limit
	// Lifetime is how much longer the rule holds. Zero is for ever.
	Lifetime time.Duration
}

// LogRow is a log row of a limited handler.
type LogRow struct {
	ID        int64
	JobID     int64
	Completed bool
	// Stamp is created_at as a number. With ID it tells a row from one that took its id after a truncation.
	Stamp int64
	// Age is the least time that can have passed since a completed row was written. It is negative
	// within the second of a row whose exact time is not known.
	Age time.Duration
}

// ActivityQuery asks what a handler's jobs have done since the last look.
type ActivityQuery struct {
	Handler string
	// FromID is the first log row wanted; at most Most are returned.
	FromID int64
	Most   int
	// WereRunning are jobs whose completed rows are wanted even from below FromID.
	WereRunning []int64
}

// Activity is one consistent view of a handler's running jobs and newest log rows.
type Activity struct {
	Running []int64
	Logs    []LogRow // by id
}

// Load is what is running in one concurrency group or queue.
type Load struct {
	Jobs int   `db:"jobs"`
	Cost int64 `db:"cost"`
	// Holder is a worker that has further jobs there, whose handlers have returned, or 0.
	Holder int64 `db:"holder"`
}

// UsageQuery asks how much of a handler's rate limit is in use.
type UsageQuery struct {
	Handler string
	// Asker is a running job that is not to be counted, because it is the one that wants to know.
	Asker int64
}

// Usage is the state of a rate limit.
type Usage struct {
	Rule Rule
	// Completed and Running hold the places. Completed is counted no further than the limit.
	Completed int
	Running   int
	// Full reports that no job can start, and Wait for how long.
	Full bool
	Wait time.Duration
}

// Budgets are the most cost that may be running in a queue or a concurrency group. Their JSON is a stored format.
type Budgets struct {
	Queues map[string]int `json:"queues"`
	Groups map[string]int `json:"groups"`
}
