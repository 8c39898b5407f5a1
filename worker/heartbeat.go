package worker

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// beatInterval is how often claims are renewed, unless the site's stale timeout asks for more.
const beatInterval = 5 * time.Second

// keepClaims renews the claims of long-running jobs until ctx ends, and stops a job whose claim is gone.
func (w *worker) keepClaims(ctx context.Context) {
	interval := min(beatInterval, max(policy.Seconds(w.opts.Constants.StaleTimeout)/3, 250*time.Millisecond))
	var suspects map[*attempt.Job]bool
	every(ctx, interval, func(ctx context.Context) {
		lost, err := w.renew(ctx, interval/2, suspects)
		if err != nil && !errors.Is(err, context.Canceled) {
			w.log.Warn("could not renew the claims of the running jobs", "error", err)
		}
		suspects = lost
	})
}

// renew returns the jobs whose claims are gone. It stops those that were suspects already: a first miss may be
// the engine, which changes its job's row a moment before it is done.
func (w *worker) renew(ctx context.Context, minAge time.Duration, suspects map[*attempt.Job]bool) (map[*attempt.Job]bool, error) {
	tasks := map[*attempt.Job]*task{}
	var running []*attempt.Job
	var callbacks []int64
	for _, t := range w.slots.tasks() {
		for _, callback := range t.callbacks {
			callbacks = append(callbacks, callback.ID)
		}
		if t.job != nil && time.Since(t.addedAt) >= minAge && !t.ended.Load() {
			tasks[t.job], running = t, append(running, t.job)
		}
	}
	lost, err := w.store.Renew(ctx, running)
	if err != nil {
		return nil, err
	}
	stillLost := map[*attempt.Job]bool{}
	for _, job := range lost {
		stillLost[job] = true
		if stop := tasks[job].stop.Load(); stop != nil && suspects[job] {
			(*stop)(errClaimLost)
		}
	}
	return stillLost, w.store.RenewCallbacks(ctx, callbacks)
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
