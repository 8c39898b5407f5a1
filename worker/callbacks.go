package worker

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// callbacksInterval is how often a worker with PHP looks for callbacks that Go-only or dead workers left.
const callbacksInterval = time.Second

// adoptCallbacks gives a slot the callbacks that nobody is running, and reports whether there were any.
func (w *worker) adoptCallbacks(ctx context.Context) (bool, error) {
	if w.opts.Site == nil || time.Since(w.callbacksLookedAt) < callbacksInterval {
		return false, nil
	}
	if err := w.store.ReleaseCallbacks(ctx, w.self.ID, w.doubtfulCallbacks); err != nil {
		return false, err
	}
	callbacks, err := w.store.TakeCallbacks(ctx, w.self.ID)
	if w.doubtfulCallbacks = nil; err != nil {
		w.doubtfulCallbacks = callbacks
		return false, err
	}
	if len(callbacks) > 0 {
		w.slots.add(&task{callbacks: callbacks})
	} else {
		w.callbacksLookedAt = time.Now()
	}
	return len(callbacks) > 0, nil
}

// runCallbacks runs callbacks in order. While the site cannot be started it waits, unless the worker is stopping:
// then they stay owed, and pass to another worker.
func (w *worker) runCallbacks(callbacks []attempt.Callback) {
	for _, callback := range callbacks {
		for err := w.runCallback(callback); err != nil; err = w.runCallback(callback) {
			w.troubles.report("a callback waits", err)
			select {
			case <-time.After(siteRest):
			case <-w.stopping:
				return
			}
			if w.opts.Mode != options.Forever {
				return
			}
		}
		// Once it has run it must not run again, so this is tried for as long as results are.
		if err := retry(w.writesCtx, w.troubles, func(ctx context.Context) error { return w.store.DeleteCallback(ctx, callback.ID) }); err != nil {
			return
		}
	}
}

func (w *worker) runCallback(callback attempt.Callback) error {
	stored, err := w.store.Payload(w.jobsCtx, callback.JobID, jobs.MaxPayloadSize)
	if err != nil {
		return err
	}
	// An unreadable payload is no reason to withhold a callback: it may be the very cause of the burial.
	callback.Payload, _ = jobs.DecodePayload(stored)
	return w.opts.Site.RunCallback(w.jobsCtx, callback)
}
