package worker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

const (
	// abortGrace is how long aborted handlers get to return.
	abortGrace = time.Second
	// lastWriteGrace is how long the database then gets to take the last results.
	lastWriteGrace = 3 * time.Second
)

// drain hands back the jobs that have not started, and waits until the others have finished and all is written.
func (w *worker) drain(upkeep *sync.WaitGroup) error {
	w.backlog.lanes = nil // nothing more is claimed, so nothing need be found
	w.handBack(0)
	if !w.await(w.jobsCtx.Done(), w.quiet) {
		w.awaitFor(abortGrace, w.quiet)
	}
	upkeep.Wait()

	// The handlers that still run end only with the process. So all that takes time is done before their jobs are let go.
	w.drainWebhooks(w.jobsCtx)
	if w.opts.Site != nil {
		w.opts.Site.Close()
	}
	for _, t := range w.slots.tasks() {
		if t.job == nil || t.ended.Load() {
			continue
		}
		result := attempt.Result{Verdict: attempt.NotStarted}
		if !w.slots.excuse(t) {
			result = attempt.TimedOut(t.job.Settings.Timeout)
		}
		w.end(t, result, time.Since(t.claimedAt))
		w.log.Error("a handler ignored its context; the worker exits without it", "job", t.job.ID, "handler", t.handler.Name)
	}
	if !w.awaitFor(lastWriteGrace, func() bool { return w.unsettled == 0 }) {
		return fmt.Errorf("the database did not take the results of %d jobs in time; another worker will run them again", w.unsettled)
	}
	return nil
}

// leave takes the worker out of the fleet if all is written. If not, it will be found dead.
func (w *worker) leave(ctx context.Context, allWritten bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortGrace)
	defer cancel()
	if allWritten {
		_ = w.store.Leave(ctx, w.self.ID) // or else it will be found dead, with nothing to recover
	}
	w.recorder.webhooks.Drain(ctx)
}

// drainWebhooks sends what is queued, until a moment after hurry ends.
func (w *worker) drainWebhooks(hurry context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(hurry))
	defer cancel()
	defer context.AfterFunc(hurry, func() { time.AfterFunc(abortGrace, cancel) })()
	w.recorder.webhooks.Drain(ctx)
}

func (w *worker) awaitFor(limit time.Duration, reached func() bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return w.await(ctx.Done(), reached)
}

// await takes note of results until reached or giveUp, and reports which it was.
func (w *worker) await(giveUp <-chan struct{}, reached func() bool) bool {
	for {
		if _, err := w.absorbSettled(w.jobsCtx); err != nil && w.jobsCtx.Err() == nil {
			w.log.Warn("could not share a rate limit with the fleet", "error", err)
		}
		if reached() {
			return true
		}
		select {
		case <-w.slots.wake:
		case <-w.recorder.settledWake:
		case <-giveUp:
			return false
		}
	}
}
