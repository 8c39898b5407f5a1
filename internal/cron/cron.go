// Package cron is WP-Cron as a scheduler of package hooks. It finds what is due in SQL, and leaves every write to bridge/php/Cron.php.
//
// A claim's events leave the schedule together, in the process that fires the first. A row of bridge/php/CronJournal.php
// holds them until each has started, and a release puts back the rest.
package cron

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// slowRun is when a run has outlasted its claim, whose other events then need not stay out of the site's sight.
const slowRun = 2 * time.Second

// holdInterval is well within the half minute that WP-Cron's lock has left when PHP first renews it.
const holdInterval = 20 * time.Second

// Scheduler implements hooks.Scheduler.
type Scheduler struct {
	hooks.Config
	leftOut []string
	// unheard has the hooks that were reported for having no callback.
	unheard timing.Throttle
	// heldAt belongs to Upkeep.
	heldAt time.Time

	mu    sync.Mutex
	store store
	// last is the option as it was last read.
	last reading
	// running has when each claim that may hold more events began its run.
	running map[*hooks.Claim]time.Time
	// fired has when each event of a plugin's own store was.
	fired map[int64]time.Time
}

// New returns a site's WP-Cron. The events of the hooks in leftOut are rescheduled, but not fired.
func New(config hooks.Config, leftOut []string) *Scheduler {
	config.DB = config.DB.Reserved()
	return &Scheduler{Config: config, leftOut: leftOut, running: map[*hooks.Claim]time.Time{}, fired: map[int64]time.Time{}}
}

// Claim implements hooks.Scheduler. It saves a boot for what another worker has run. Its Note is the table of options.
func (s *Scheduler) Claim(ctx context.Context, tx *database.Tx, claim *hooks.Claim) error {
	s.mu.Lock()
	store := s.store
	s.mu.Unlock()
	if claim.Note = store.Options; store.Table == "" || claim.Unstarted[0].IsRetry() {
		return nil
	}
	now, err := s.read(ctx, tx, store.Table)
	if err == nil && !now.isUnreadable {
		claim.Unstarted = slices.DeleteFunc(claim.Unstarted, func(run *hooks.Run) bool { return !now.ids[run.Entry.ID] })
	}
	return err
}

// Run implements hooks.Scheduler.
func (s *Scheduler) Run(ctx context.Context, claim *hooks.Claim, run *hooks.Run) attempt.Result {
	call := run.Call
	if call.Scheduler = attempt.Cron; run.IsRetry() {
		call.Method, call.Args = "retry", map[string]any{"hook": run.Hook, "arguments": run.Arguments}
	} else {
		ids := make([]int64, len(claim.Unstarted))
		for i, unstarted := range claim.Unstarted {
			ids[i] = unstarted.Entry.ID
		}
		call.Method, call.Args = "run", map[string]any{"claim": claim.Token, "ids": ids, "leaveOut": slices.Contains(s.leftOut, run.Hook)}
	}

	s.mu.Lock()
	if len(claim.Unstarted) > 1 {
		s.running[claim] = time.Now()
	}
	s.mu.Unlock()
	var answer struct{ Fired, Unheard, Busy bool }
	result := s.PHP.Call(ctx, call, &answer)
	if answer.Unheard && s.unheard.Allows(run.Hook, timing.Forever) {
		s.Log.Warn("an event has no callback; its plugin may be gone", "hook", run.Hook)
	}
	isGone := result.Verdict == attempt.Succeeded && !answer.Fired && !answer.Busy

	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.running, claim); s.store.Table == "" && (run.Began || isGone) {
		s.fired[run.Entry.ID] = time.Now()
	}
	switch {
	case answer.Busy:
		return attempt.Result{Verdict: attempt.NotStarted, Err: hooks.ErrOtherRunner}
	case isGone:
		s.store.askedAt = time.Time{} // a plugin may just have taken over the events
		return attempt.Result{Verdict: attempt.NotStarted, Err: hooks.ErrGone}
	}
	return result
}

// Release implements hooks.Scheduler. It needs PHP only if the claim still holds events.
func (s *Scheduler) Release(ctx context.Context, claim *hooks.Claim) error {
	var holds bool
	name := fmt.Sprintf("queuety_worker_cron_claim_%019d_", claim.Token)
	err := s.DB.Pool().GetContext(ctx, &holds, `SELECT EXISTS (SELECT 1 FROM `+database.QuoteName(claim.Note)+`
		WHERE option_name BETWEEN ? AND ?)`, name+"000", name+"999")
	if holds {
		err = hooks.Ask(ctx, s.PHP, attempt.Call{Scheduler: attempt.Cron, Method: "release", Args: map[string]any{"claim": claim.Token}}, new(any))
	}
	return database.Wrap(err, "put back the events that have not started")
}

// Upkeep implements hooks.Scheduler. It puts back the events that wait behind a slow one.
func (s *Scheduler) Upkeep(ctx context.Context) (err error) {
	s.mu.Lock()
	running := maps.Clone(s.running)
	s.mu.Unlock()
	for claim, began := range running {
		if time.Since(began) > slowRun {
			err = cmp.Or(err, s.Release(ctx, claim))
		}
	}
	return cmp.Or(err, s.holdOtherRunners(ctx))
}

// holdOtherRunners keeps wp-cron.php away while no event runs, since it would fire those that a rule holds back.
func (s *Scheduler) holdOtherRunners(ctx context.Context) error {
	if s.Flush || s.PHP.InMaintenance() || time.Since(s.heldAt) < holdInterval {
		return nil
	}
	var isRuled bool
	if err := s.DB.Pool().GetContext(ctx, &isRuled, `SELECT `+admission.AnyHookIsRuled(s.DB)); err != nil || !isRuled {
		return database.Wrap(err, "look for the rules of hooks")
	}
	var isHeld bool
	err := hooks.Ask(ctx, s.PHP, attempt.Call{Scheduler: attempt.Cron, Method: "hold"}, &isHeld)
	if isHeld || err != nil {
		s.heldAt = time.Now()
	}
	return database.Wrap(err, "keep wp-cron.php off")
}
