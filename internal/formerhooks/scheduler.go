// Package hooks is the source of work for a scheduler that lives in the site's PHP and fires WordPress hooks.
// Packages cron and actions are the two schedulers.
package hooks

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// Config is a site, and how it is to be worked.
type Config struct {
	PHP PHP
	// Slots is the worker's.
	Slots int
	// Flush makes the source done when nothing is due.
	Flush bool
	// Ran, if set, is told of each run, from any goroutine.
	Ran func(kind, hook string, failed bool, duration time.Duration)
	Log *slog.Logger
}

// PHP is the site's processes.
type PHP interface {
	Call(ctx context.Context, call attempt.Call, answer any) attempt.Result
	// InMaintenance is that of [attempt.Site].
	InMaintenance() bool
}

// Scheduler is WP-Cron or Action Scheduler. Due and Take are never called beside themselves or each other.
type Scheduler interface {
	// Due reports whether Take is worth its PHP process. It costs one query at most.
	Due(ctx context.Context) (bool, error)
	// Take returns what is due.
	Take(ctx context.Context) ([]Hook, error)
	// Run is NotStarted, with no error, if the hook turns out not to be ours to run.
	Run(ctx context.Context, hook Hook) attempt.Result
	// End is called once for each hook that was taken, whether or not it ran.
	End(hook Hook, result attempt.Result)
	// Settle writes what End has left to write. After an error that is still left. One call runs at a time.
	Settle(ctx context.Context) error
}

// Hook is an event or an action that is due.
type Hook struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Group is an action's claim, or what an event shares with its recurrences.
	Group string `json:"group"`
	// Backlog has its Since from Take, and its More from the source.
	attempt.Backlog `json:"-"`
}

// Listing is PHP's answer to a Take.
type Listing struct {
	Hooks []Hook `json:"hooks"`
	// Table is where Due can look. It is empty if a plugin keeps the schedule elsewhere.
	Table string `json:"table"`
	// Absent reports that the site does not have this scheduler.
	Absent bool `json:"absent"`
	// At is when it was asked for.
	At time.Time `json:"-"`
}

// listingMaxAge is when PHP is asked although nothing looks due, since a plugin may have brought the scheduler or moved its schedule.
const listingMaxAge = 10 * time.Second

// IsOutdated is true of nil too.
func (l *Listing) IsOutdated() bool {
	return l == nil || (l.Absent && time.Since(l.At) > listingMaxAge) || time.Since(l.At) > time.Minute
}

// Ask makes a call that fires no hook of the scheduler's.
func Ask(ctx context.Context, php PHP, call attempt.Call, answer any) error {
	result := php.Call(ctx, call, answer)
	if result.Verdict == attempt.Failed {
		return errors.New(result.Failure.Message)
	}
	return result.Err
}
