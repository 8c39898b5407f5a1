// Package hooks is the source of work for a scheduler that lives in the site's PHP and fires WordPress hooks.
// It decides what runs when, and keeps the history. Packages cron and actions are the two schedulers.
package hooks

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
)

// PHP is the site's processes.
type PHP interface {
	Call(ctx context.Context, call attempt.Call, answer any) attempt.Result
	// InMaintenance is that of [attempt.Site].
	InMaintenance() bool
}

// Scheduler is WP-Cron or Action Scheduler. Look, Claim and Upkeep are each called by one goroutine, and the rest by many.
type Scheduler interface {
	// Look returns what is due, claimed or not. It is called each second and when a backlog has run out, so it must be cheap.
	Look(ctx context.Context) (Listing, error)
	// Claim is part of a transaction that holds the fleet's lock, so it must not wait for PHP.
	// It drops from the claim's Unstarted those that are no longer due, or returns ErrOtherRunner and leaves nothing written.
	Claim(ctx context.Context, tx *database.Tx, claim *Claim) error
	// Run completes the run's Call and makes it. If the hook is not fired, the result is NotStarted:
	// with ErrGone if it is no longer due, and with ErrOtherRunner if it is to be tried again.
	Run(ctx context.Context, claim *Claim, run *Run) attempt.Result
	// Release gives back what has not started, and settles what PHP has not seen to its end. It is called until it succeeds.
	Release(ctx context.Context, claim *Claim) error
	// Upkeep is called each second, also while a stop waits for runs.
	Upkeep(ctx context.Context) error
}

// The errors by which a scheduler says that there is nothing to run, and no fault.
var (
	ErrGone        = errors.New("it is no longer due")
	ErrOtherRunner = errors.New("another runner is at work")
)

// Listing is what a scheduler has due.
type Listing struct {
	Backlogs []Backlog
	// IsPartial reports that it only adds to the listings before it.
	IsPartial bool
	// GroupPlaces is how many actions of a group the site lets run at once.
	GroupPlaces int
	// Timeout is for the hooks that have no rule on it.
	Timeout time.Duration
}

// Backlog is what is due of one hook in one group, by Order and then by ID.
type Backlog struct {
	Hook, Group string
	Entries     []Entry
}

// Entry is an event or an action that is due. A million may be.
type Entry struct {
	// ID is the scheduler's own, and the same in each listing.
	ID int64
	// Order compares with that of the other hooks of its group.
	Order int64
	// DueAt is in Unix seconds.
	DueAt int64
}

// Claim is a place in a line, and the next runs of that line. They run in turn, for about claimLife.
type Claim struct {
	Token int64
	// Note is the scheduler's own. It is stored after Scheduler.Claim, for whoever releases the claim.
	Note string
	// Group is that of its runs. In the group's own line FreePlaces is how many no worker has, this one's included, and else it is zero.
	Group      string
	FreePlaces int
	// Unstarted are in order. A run stays the first of them until it has ended. A retry is alone in its claim.
	Unstarted []*Run
	Ended     []*Run
	// IsInherited reports that its worker has died. Nothing is known of its Unstarted then, and Ended has those that the
	// history shows as running, as Lost. Release corrects them and adds to them, where the scheduler knows better.
	IsInherited bool

	claimState
}

// Run is an event or an action in a claim.
type Run struct {
	history.Run
	// Entry is zero for a retry, which no scheduler has: it is run from its Hook, Group and Arguments.
	Entry Entry
	// Call lacks its Scheduler, Method and Args, and fills in the Report while it is made.
	// Its Since is when this worker first saw the entry, unless the scheduler knows earlier.
	Call attempt.Call

	runState
}

// IsRetry reports that an unstarted run comes from the history.
func (r *Run) IsRetry() bool {
	return r.ID != 0
}

// Ask makes a call that fires no hook of the scheduler's.
func Ask(ctx context.Context, php PHP, call attempt.Call, answer any) error {
	result := php.Call(ctx, call, answer)
	if result.Verdict == attempt.Failed {
		return errors.New(result.Failure.Message)
	}
	return result.Err
}
