// Package attempt is the seam between the worker and the code that runs handlers, in Go or in PHP.
package attempt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// ErrAborted ends the contexts of running jobs when their worker stops.
var ErrAborted = errors.New("the worker is stopping")

// Runner runs handlers of one kind.
type Runner interface {
	// Describe returns what a handler declares. An error means that the runner itself is not working.
	Describe(ctx context.Context, handler string) (Handler, error)
	// Run makes one attempt, and stops it when ctx ends. It calls start just before the handler runs,
	// with the settings that only the job's own middleware could tell, and gives up if start says no.
	// A second call does no harm.
	Run(ctx context.Context, job *Job, start func(declared policy.Settings) bool) Result
}

// Handler describes a handler.
type Handler struct {
	Name string
	// Found is false for a name that is unknown, or whose settings could not be read.
	Found    bool
	Settings policy.Settings
	Quotas   []policy.Quota
	// HasMiddleware and HasFailedHook report the optional methods of a PHP job class.
	HasMiddleware bool
	HasFailedHook bool
	Defaults      RowDefaults
	// Isolate is a PHP handler's own word on whether each job gets a process of its own, if it has one.
	Isolate *bool
	// IgnoresOutages makes a failure ordinary although its API is down, and never holds the handler for such.
	IgnoresOutages bool
	// BootBegan is the time of the boot that described a PHP handler, and DescribedAt when it did.
	BootBegan, DescribedAt time.Time
	// Version differs if anything does that the handler, or the site in that boot, has said.
	Version string
}

// DescriptionMaxAge is how long a PHP handler's config() is believed for the jobs of a backlog, since it may read options.
const DescriptionMaxAge = 5 * time.Second

// IsCurrent reports whether a PHP handler's description can be trusted for a job that has waited since then.
func (h Handler) IsCurrent(since time.Time) bool {
	return h.Found && h.BootBegan.After(since) && time.Since(h.DescribedAt) < DescriptionMaxAge
}

// RowDefaults are the settings of a handler that a dispatch copies into the job's row.
type RowDefaults struct {
	MaxAttempts int    `json:"max_attempts"`
	Group       string `json:"concurrency_group"`
	GroupLimit  int    `json:"concurrency_limit"`
	Cost        int    `json:"cost_units"`
}

// Job is a running job: a claimed row, with the settings that apply to it.
type Job struct {
	ID       int64
	Queue    string
	Handler  Handler
	Payload  []byte // JSON, whatever the row holds
	Priority int
	Attempt  int
	Settings policy.Settings
	// RetryDelay is the backoff that follows if this attempt fails.
	RetryDelay time.Duration

	// Token names the claim. Created is the row's created_at as a number.
	Token   int64
	Created int64
	// Crashes is how many workers or PHP processes have died while they held the job. If any did, it gets a process of its own,
	// and start waits until the attempt is on record, so it must be called before the handler can do anything.
	Crashes int

	Backlog
	// Awaited reports that others wait for the job's result, so that its PHP process is to end with it.
	Awaited bool
	// Exclusive names a concurrency group of one, in which not even deferred work may run beside another job.
	Exclusive string

	WorkflowID *int64
	StepIndex  *int64
	BatchID    *int64
	ChainCatch bool
	// EngineHasSettled, for an engine job, reports whether the plugin has written the attempt's outcome.
	EngineHasSettled func(context.Context) bool
	// OnSignal takes what APIs say to the job, or to its deferred work. That holds the same for all jobs with one HoldKey.
	OnSignal func(Signal)
	HoldKey  string
}

// IsLast reports whether a failure of this attempt buries the job.
func (j *Job) IsLast() bool {
	return j.Attempt >= j.Settings.MaxAttempts
}

// BelongsToEngine reports whether the plugin's own code runs the job and writes its rows.
func (j *Job) BelongsToEngine() bool {
	return j.WorkflowID != nil || j.Handler.Name == "__queuety_state_machine_action"
}

// OwesBurialIfStale reports whether PHP must be told if the job is buried because its worker died.
// The plugin runs no hooks for a stale job. A batch member gets them, because its batch counts it as buried.
func (j *Job) OwesBurialIfStale() bool {
	return j.BelongsToEngine() || (j.BatchID != nil && (j.Handler.HasFailedHook || j.ChainCatch))
}

// Verdict is how an attempt ended.
type Verdict int

// The verdicts.
const (
	// NotStarted hands the job back as it was.
	NotStarted Verdict = iota
	Succeeded
	// Failed retries the job, or buries it after its last attempt.
	Failed
	// FailedPermanently buries the job whatever attempts are left.
	FailedPermanently
	// Snoozed puts the job off at no cost in attempts.
	Snoozed
	// SettledByEngine means that the plugin has written the outcome itself.
	SettledByEngine
)

// Result is the outcome of an attempt.
type Result struct {
	Verdict  Verdict
	Failure  Failure       // of Failed and FailedPermanently
	Err      error         // why a job was NotStarted, if the runner is at fault
	Delay    time.Duration // of Snoozed
	Note     string        // for the context column of the log row
	MemoryKB *int64
	// Returned is the error of a Go handler.
	Returned error
	// RetryAfter, if set, is the request with which a Go handler Failed.
	RetryAfter *Signal
	// FreeRetry, if set, is why a failure is Snoozed. A job gets only so many of these.
	FreeRetry *Signal
	// EngineFailed reports that the outcome of a job which is SettledByEngine is a failure.
	EngineFailed bool
	// Release, if set, must be called once the result is written: the runner keeps the job's object
	// until it knows whether to run its burial hooks. After an error they are still owed.
	Release func(ctx context.Context, buried bool) error
	// Later is set if the handler has returned, and its PHP process goes on. It must be called at once,
	// with the function that gets the job's real result when that process has ended.
	Later func(settle func(Result))
	// Crashed reports that the process died before the job's deferred work was done.
	Crashed bool
	// Described, if set, is why a job was NotStarted: its handler is not as it was when the job was claimed.
	Described *Handler
	// Overrun is set if the handler goes on although its context has ended. It waits for the handler's own result.
	Overrun func() Result
}

// Failure fills the error columns of a log row.
type Failure struct {
	Message string `json:"message"`
	Class   string `json:"class"`
	Trace   string `json:"trace"`
}

// TimedOut is the result of a job that ran too long, in the plugin's words.
func TimedOut(limit time.Duration) Result {
	return Result{Verdict: Failed, Failure: Failure{
		Message: fmt.Sprintf("Job exceeded maximum execution time of %g seconds.", limit.Seconds()),
		Class:   `Queuety\Exceptions\TimeoutException`,
	}}
}

// Unreadable is the result of a job whose payload cannot be given to its handler.
func Unreadable(cause error) Result {
	return Result{Verdict: FailedPermanently, Failure: Failure{
		Message: "Not run: " + cause.Error(),
		Class:   `QueuetyWorker\UnreadablePayload`,
	}}
}

// Host is what the worker's database does for a running Go handler.
// Request is a type parameter because its package imports this one.
type Host[Request any] interface {
	Dispatch(ctx context.Context, request Request) (int64, error)
	// SaveProgress stores JSON in the heartbeat_data of a job that is still ours.
	SaveProgress(ctx context.Context, job *Job, progress []byte) error
	// Option and PostMeta return values as WordPress has stored them.
	Option(ctx context.Context, name string) (stored []byte, found bool, err error)
	PostMeta(ctx context.Context, postID int64, key string) (stored []byte, found bool, err error)
}
