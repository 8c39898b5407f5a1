// Package options holds the settings with which app starts the worker and the bridge.
// They are internal so that they can change without breaking anyone's program.
package options

import (
	"context"
	"log/slog"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// Mode says when a worker ends by itself.
type Mode int

// The modes.
const (
	// Forever waits for more jobs, and does the upkeep.
	Forever Mode = iota
	// Flush ends when nothing can run now.
	Flush
	// Once ends after one job, or when none can run now.
	Once
	// Recover runs no job, but settles those of dead workers.
	Recover
)

// Worker sets up a worker.
type Worker struct {
	Mode  Mode
	Slots int
	// Go runs the handlers named in GoHandlers. Site runs all others, and is nil in a Go-only worker.
	Go         attempt.Runner
	GoHandlers []string
	Site       attempt.Site
	HasPlugin  bool
	Constants  site.Constants
	// Abort, when closed, stops the running jobs and hands them back.
	Abort <-chan struct{}
	// Started, if set, is called once the fleet knows of this worker, its Go handlers and its limits.
	Started func()
	// Progress, if set, is told the totals whenever they change.
	Progress func(Totals)
	// Observer is nil unless the worker is monitored.
	Observer Observer
	Log      *slog.Logger
}

// Observer watches a worker. It is called from one goroutine, which has jobs to claim.
type Observer interface {
	// Started gives it a way to ask for the worker's state, from any goroutine.
	Started(vitals func() Vitals)
	// Ended tells it of an attempt whose result has been written. The queue is a place in the store's list.
	Ended(queue int, ending *rows.Entry)
}

// Vitals are a worker's state.
type Vitals struct {
	Slots, BusySlots int
	ReachesDatabase  bool
	// Errors counts the faults of the worker's own work, logged or not.
	Errors int64
}

// PoolVitals are the state of a pool of PHP processes.
type PoolVitals struct {
	Processes int
	// Recycled counts the processes that were replaced as planned, and Lost the others.
	Recycled, Lost            int64
	CannotBoot, InMaintenance bool
}

// Totals count the attempts that a worker has made.
type Totals struct {
	Attempts int64
	Failures int64
}

// Summary is what a worker did, and what it left.
type Summary struct {
	Totals
	Recovered int
	// Waiting are the jobs that were due at the end of a Flush or Once, but could not run.
	Waiting []Waiting
}

// Waiting is the jobs of one handler that could not run.
type Waiting struct {
	Handler string
	Jobs    int64
	Reason  string
	// For is how long it is until the first can run, if that is known.
	For time.Duration
}

// Bridge sets up a pool of PHP processes.
type Bridge struct {
	PHP  string
	Path string
	URL  string
	// Most is the most processes that run at once, and Least how many are kept while there is no work.
	Most  int
	Least int
	// Fork makes processes by forking a booted one, where that is safe.
	Fork bool
	// MaxAge bounds how long code from before a deploy, and hooks that jobs have added, live on.
	MaxAge time.Duration
	// Abort, when closed, cuts short the wait for the site's shutdown hooks.
	Abort <-chan struct{}
	// Usage answers a running job's questions to the plugin's rate limiter.
	Usage func(context.Context, rows.UsageQuery) (rows.Usage, error)
	Log   *slog.Logger
}
