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

// BurialHook is the action that tells a site of each burial.
const BurialHook = "queuety_worker_job_buried"

// Burial is what the listeners of [BurialHook] are told. Its JSON is a stored format, and Job and Cause are their arguments.
type Burial struct {
	// ID is its row in the table of burials.
	ID  int64 `json:"-"`
	Job struct {
		ID         int64  `json:"id"`
		Queue      string `json:"queue"`
		Handler    string `json:"handler"`
		Attempts   int    `json:"attempts"`
		WorkflowID *int64 `json:"workflow_id"`
		BatchID    *int64 `json:"batch_id"`
	} `json:"job"`
	Cause struct {
		Message string `json:"message"`
		Class   string `json:"class"`
	} `json:"cause"`
	// Created is the job's created_at as a number.
	Created int64 `json:"created"`
}

// The schedulers, other than Queuety, that a site's PHP can be asked to work.
const (
	Cron    = "cron"
	Actions = "actions"
	// Runs has what the two share.
	Runs = "runs"
)

// Call is a request to bridge/php/Cron.php, Actions.php or Run.php.
type Call struct {
	// Scheduler is [Cron], [Actions] or [Runs], and Method one of that class, which gets the Args by name.
	Scheduler, Method string
	Args              map[string]any
	// Hook is the one that the call fires, if any. A process serves one hook.
	Hook string
	Backlog
	// Polls reports that the call comes every second, so that its process is worth keeping.
	Polls bool

	// The rest is for a call that fires a hook. Timeout, if set, is in place of that of the site's jobs.
	Timeout time.Duration
	// Hear is given all that is known of the run, each time that PHP says more. OnSignal is that of a [Job].
	Hear     func(Report)
	OnSignal func(Signal)
	// Lacks is asked about the active plugins whose files are missing, and reports whether the hook may fire without them.
	Lacks func(files []string) (mayFire bool)
	// Ended, if set, is called once a process that has begun the run has ended, with what cut its deferred work short, if anything did.
	Ended func(*Failure)
}

// Report is what bridge/php/Run.php says of an event or an action.
type Report struct {
	// Began reports that its scheduler no longer has it as due, and Returned that its callbacks have returned.
	Began    bool `json:"began"`
	Returned bool `json:"returned"`
	// Arguments are JSON or serialized by PHP. They are nil if they are too large.
	Arguments []byte `json:"arguments"`
	// Plugin owns its callbacks.
	Plugin string `json:"plugin"`
	// ActionID is zero for an event, and for a retry that has yet to start.
	ActionID int64  `json:"action_id"`
	Printed  string `json:"printed"`
	MemoryKB *int64 `json:"memory_kb"`
}

// ErrMissingPlugin is why a hook was not fired, when [Call.Lacks] has refused.
var ErrMissingPlugin = errors.New("the file of an active plugin is missing")

// StoppedClass is that of the failure of an event or an action which a stop has cut short.
const StoppedClass = `QueuetyWorker\Stopped`
