package attempt

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/site"
)

// Site is a Runner for PHP handlers, with the other things that only the site's own code can do.
type Site interface {
	Runner
	// Info returns what the site said in its newest boot.
	Info() *site.Info
	// DescribeSince is Describe by a boot that began after a time.
	DescribeSince(ctx context.Context, handler string, since time.Time) (Handler, error)
	// InMaintenance reports that WordPress is being updated.
	InMaintenance() bool
	// BootError is why the last boot failed, or nil if it did not.
	BootError() error
	// RunCallback runs one callback. What the callback itself throws is dropped, as in the plugin;
	// an error means that it is still owed.
	RunCallback(ctx context.Context, callback Callback) error
	// FireBurialHook drops what a listener throws. An error means that the hook is still owed.
	FireBurialHook(ctx context.Context, burial Burial, payload []byte, backlog Backlog) error
	// Close ends the processes. It may be called again.
	Close()
	// Upkeep runs one of the plugin's periodic tasks and returns its count.
	Upkeep(ctx context.Context, task UpkeepTask) (int, error)
}

// ErrConnectionLost is the error of a callback during which PHP lost a database connection.
var ErrConnectionLost = errors.New("PHP lost the database")

// UpkeepTask is a periodic task of the plugin's engine.
type UpkeepTask string

// The tasks.
const (
	TickSchedules  UpkeepTask = "schedules"
	CheckDeadlines UpkeepTask = "deadlines"
)

// Callback is PHP code that is owed because of a job's result. Its JSON is a stored format.
type Callback struct {
	// ID is its row in the table of callbacks, if it has one.
	ID int64 `json:"-"`
	// Kind is "burial" for a job's hooks, or the batch option that names the class: "then", "catch" or "finally".
	Kind    string `json:"kind"`
	JobID   int64  `json:"job_id"`
	BatchID int64  `json:"batch_id,omitempty"`
	// Created is the created_at of the job or batch, which tells it from a row that took its id after a truncation.
	Created string `json:"created"`
	// Failure is why the job was buried.
	Failure *Failure `json:"failure,omitempty"`
	// Stale reports that the job was buried because its worker died.
	Stale bool `json:"stale,omitempty"`
	// Tries counts the runs that ended with [ErrConnectionLost].
	Tries int `json:"tries,omitempty"`
	// Payload is the job's, as JSON. It is read when the callback is about to run.
	Payload []byte `json:"-"`
}

// BurialCallback is the Kind of the callback that runs failed(), the chain's catch and the engine's failure handling.
const BurialCallback = "burial"
