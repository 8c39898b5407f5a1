package worker

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

const (
	// beatInterval is how often a worker reports that it is alive, and checks its claims.
	beatInterval = 2 * time.Second
	// stubbornAfter is how long a Go handler may carry on after its context has ended.
	stubbornAfter = 3 * time.Second
)

// steadiness is for how long this worker has reached the database without a break.
type steadiness struct {
	mu          sync.Mutex
	since, last time.Time
}

// note takes the time at which a beat was sent, and whether it arrived.
func (s *steadiness) note(sentAt time.Time, arrived bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !arrived || time.Since(s.last) > rows.Grace/2 {
		s.since = time.Time{}
	}
	if arrived {
		s.since, s.last = cmp.Or(s.since, time.Now()), sentAt
	}
}

// mayClaim reports whether the others are sure to take this worker for alive for a while yet.
func (s *steadiness) mayClaim() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.last) < rows.Grace/2
}

// unbrokenSince reports whether nobody can have taken this worker for dead since then.
func (s *steadiness) unbrokenSince(then time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.since.IsZero() && s.since.Before(then) && time.Since(s.last) < rows.Grace/2
}

// mayJudge reports whether the others have had a whole grace period in which they could have reported, as we did.
// Without this, the first worker back after an outage would take all the others for dead.
func (s *steadiness) mayJudge() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.since.IsZero() && time.Since(s.last) <= 2*beatInterval && s.last.Sub(s.since) >= rows.Grace
}

// beat reports this worker alive until ctx ends. It shares its goroutine and its connection with nothing that could wait for a job's row.
func (w *worker) beat(ctx context.Context) {
	for pause := beatInterval; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		pause = beatInterval
		if err := w.beatOnce(ctx); err != nil {
			pause /= 8
			if !w.steadiness.mayClaim() && ctx.Err() == nil {
				w.troubles.report(databaseTrouble, err)
			}
		}
	}
}

func (w *worker) beatOnce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*beatInterval)
	defer cancel()
	sentAt := time.Now()
	err := w.store.Beat(ctx, w.self)
	w.steadiness.note(sentAt, err == nil)
	// Without the worker's own tables a beat sends nothing.
	if w.opts.Observer != nil {
		w.reachesDatabase.Store(err == nil && (w.store.Lacking == nil || w.store.Reach(ctx) == nil))
	}
	return err
}

// watchClaims keeps the claims of long jobs fresh until ctx ends, and stops a job whose claim is gone.
func (w *worker) watchClaims(ctx context.Context) {
	// The plugin's stale recovery goes by reserved_at alone.
	maxAge := min(policy.Seconds(w.opts.Constants.StaleTimeout)/3, 30*time.Second)
	every(ctx, min(beatInterval, max(maxAge, 250*time.Millisecond)), func(ctx context.Context) {
		var tasks []*task
		var running []*attempt.Job
		for _, t := range w.slots.tasks() {
			if t.job != nil && time.Since(t.claimedAt) > aheadPatience && !t.ended.Load() {
				tasks, running = append(tasks, t), append(running, t.job)
				w.noticeStubborn(t)
			}
		}
		ctx, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		states, _ := w.store.Renew(ctx, running, maxAge) // the claimer reports an outage
		for i, state := range states {
			t := tasks[i]
			// The engine changes its job's row a moment before it is done, so a change must be seen twice.
			if state == rows.TakenOver || (state == rows.Changed && t.seenChanged) {
				t.interrupt(errClaimLost)
			}
			t.seenChanged = state == rows.Changed
		}
	})
}

// noticeStubborn reports a handler that ignores its context, and gives its slot to other jobs. Its job stays claimed,
// so that it cannot run a second time beside it.
func (w *worker) noticeStubborn(t *task) {
	stopBy := t.stopBy.Load()
	if t.handler.native && stopBy != nil && time.Since(*stopBy) > stubbornAfter && w.slots.excuse(t) {
		w.log.Error("a Go handler ignores its context; its job stays claimed until it returns", "job", t.job.ID, "handler", t.handler.Name)
	}
}

// every calls do at once and then at each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, do func(context.Context)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do(ctx)
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}
