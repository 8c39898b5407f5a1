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
	if w.opts.Site == nil || time.Since(w.callbacksLookedAt) < callbacksInterval || w.callbacksResting.Load() {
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

// runHeldCallbacks is runCallbacks for a job whose process still has its object, and so runs its burial hooks.
func (w *worker) runHeldCallbacks(release func(ctx context.Context, buried bool) error, owed []attempt.Callback) {
	buried := len(owed) > 0 && owed[0].Kind == attempt.BurialCallback
	if err := release(w.jobsCtx, buried); err == nil && buried {
		if !w.strikeOff(owed[0]) {
			return
		}
		owed = owed[1:]
	}
	w.runCallbacks(owed)
}

// runCallbacks runs callbacks in order. Those that cannot run now stay owed, for this worker or another.
func (w *worker) runCallbacks(callbacks []attempt.Callback) {
	for i, callback := range callbacks {
		for err := w.runCallback(callback); err != nil; err = w.runCallback(callback) {
			w.troubles.report("a callback waits", err)
			if w.opts.Mode != options.Forever {
				return
			}
			if w.store.Lacking == nil {
				w.postpone(callbacks[i:])
				return
			}
			// With no table to leave them in, they wait in their slot.
			select {
			case <-time.After(siteRest):
			case <-w.stopping:
				return
			}
		}
		if !w.strikeOff(callback) {
			return
		}
	}
}

// postpone leaves callbacks to be adopted again after a rest, so that they keep no slot from Go jobs.
func (w *worker) postpone(callbacks []attempt.Callback) {
	if !w.callbacksResting.Swap(true) {
		time.AfterFunc(siteRest, func() { w.callbacksResting.Store(false) })
	}
	// If the worker stops first, its reservations end with it.
	_ = retry(w.jobsCtx, w.troubles, func(ctx context.Context) error { return w.store.ReleaseCallbacks(ctx, w.self.ID, callbacks) })
}

// strikeOff reports whether it could note that a callback has run. It must not run again, so this is tried for as long as results are.
func (w *worker) strikeOff(callback attempt.Callback) bool {
	return retry(w.writesCtx, w.troubles, func(ctx context.Context) error { return w.store.DeleteCallback(ctx, callback.ID) }) == nil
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
