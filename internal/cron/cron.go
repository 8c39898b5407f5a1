// Package cron runs WP-Cron's events. WordPress's own functions, in bridge/php/Cron.php, decide everything.
// An event is only listed here, and leaves the schedule in the process that runs it, so a stop has nothing to put back.
package cron

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	hooks "github.com/queuety-worker/queuety-worker/internal/formerhooks"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// retryDelay is for an event that failed before it had left the schedule.
const retryDelay = time.Minute

type scheduler struct {
	hooks.Config
	db      *database.DB
	leftOut []string
	// last is the last listing, if any.
	last *hooks.Listing

	mu sync.Mutex
	// taken has the groups of the events in hand, so that a slow one does not fill the slots with its recurrences.
	taken    map[string]bool
	failedAt map[string]time.Time
	// listedAt has when each event of the last listing was first seen.
	listedAt map[string]time.Time
	// unheard has the hooks that were reported for having no callback.
	unheard timing.Throttle
}

// New returns the source of a site's events. Those of the hooks in leftOut are rescheduled, but not fired.
func New(config hooks.Config, db *database.DB, leftOut []string) *hooks.Source {
	return hooks.New(config, "event", &scheduler{Config: config, db: db, leftOut: leftOut, taken: map[string]bool{}, failedAt: map[string]time.Time{}})
}

func (s *scheduler) Due(ctx context.Context) (bool, error) {
	if s.last.IsOutdated() || s.last.Table == "" {
		return true, nil
	}
	return hasDueEvent(ctx, s.db, s.last.Table)
}

func (s *scheduler) Take(ctx context.Context) (due []hooks.Hook, err error) {
	listing := hooks.Listing{At: time.Now()}
	call := attempt.Call{Scheduler: attempt.Cron, Method: "due", Polls: s.last != nil && s.last.Table == ""}
	if err := hooks.Ask(ctx, s.PHP, call, &listing); err != nil {
		return nil, err
	}
	s.last = &listing

	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.failedAt, func(_ string, at time.Time) bool { return time.Since(at) > retryDelay })
	before, now := s.listedAt, time.Now()
	s.listedAt = make(map[string]time.Time, len(listing.Hooks))
	for _, event := range listing.Hooks {
		event.Since = cmp.Or(before[event.ID], now)
		s.listedAt[event.ID] = event.Since
		if !s.taken[event.Group] && s.failedAt[event.ID].IsZero() {
			s.taken[event.Group], due = true, append(due, event)
		}
	}
	return due, nil
}

func (s *scheduler) Run(ctx context.Context, event hooks.Hook) attempt.Result {
	var answer struct{ Fired, Unheard bool }
	args := map[string]any{"id": event.ID, "leaveOut": slices.Contains(s.leftOut, event.Name)}
	result := s.PHP.Call(ctx, attempt.Call{Scheduler: attempt.Cron, Method: "run", Args: args, Hook: event.Name, Backlog: event.Backlog}, &answer)
	if result.Verdict == attempt.Succeeded && !answer.Fired {
		result.Verdict = attempt.NotStarted
	}
	if answer.Unheard && s.unheard.Allows(event.Name, timing.Forever) {
		s.Log.Warn("an event has no callback; its plugin may be gone", "hook", event.Name)
	}
	return result
}

func (s *scheduler) End(event hooks.Hook, result attempt.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.taken, event.Group); result.Verdict != attempt.NotStarted {
		delete(s.listedAt, event.ID) // it may be scheduled anew for the same time
	}
	if result.Verdict == attempt.Failed {
		s.failedAt[event.ID] = time.Now()
	}
}

func (s *scheduler) Settle(context.Context) error {
	return nil
}
