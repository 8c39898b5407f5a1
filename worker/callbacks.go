package worker

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

const (
	// callbacksInterval is how often a worker with PHP looks for callbacks that Go-only or dead workers left.
	callbacksInterval = time.Second
	// callbackLease is how long a callback stays with a worker that has stopped renewing it.
	callbackLease = 30 * time.Second
)

// adoptCallbacks gives a slot the callbacks that nobody is running, and reports whether there were any.
func (w *worker) adoptCallbacks(ctx context.Context) (bool, error) {
	if w.opts.Site == nil || time.Since(w.callbacksLookedAt) < callbacksInterval {
		return false, nil
	}
	callbacks, err := w.store.TakeCallbacks(ctx, callbackLease)
	if len(callbacks) > 0 {
		w.slots.add(&task{callbacks: callbacks})
	} else if err == nil {
		w.callbacksLookedAt = time.Now()
	}
	return len(callbacks) > 0, err
}

// runCallbacks runs callbacks in order. If one cannot be started, it and the rest stay owed.
func runCallbacks(ctx context.Context, store *wpdb.Store, opts options.Worker, callbacks []attempt.Callback) {
	for _, callback := range callbacks {
		if err := runCallback(ctx, store, opts, callback); err != nil {
			opts.Log.Error("a callback is put off", "kind", callback.Kind, "job", callback.JobID, "error", err)
			return
		}
	}
}

func runCallback(ctx context.Context, store *wpdb.Store, opts options.Worker, callback attempt.Callback) error {
	stored, err := store.Payload(ctx, callback.JobID, jobs.MaxPayloadSize)
	if err != nil {
		return err
	}
	// An unreadable payload is no reason to withhold a callback: it may be the very cause of the burial.
	callback.Payload, _ = jobs.DecodePayload(stored)
	if err := opts.Site.RunCallback(ctx, callback); err != nil {
		return err
	}
	// Once it has run it must not run again, even if the worker is being stopped.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callbackLease)
	defer cancel()
	return retry(ctx, opts.Log, func(ctx context.Context) error { return store.DeleteCallback(ctx, callback.ID) })
}
