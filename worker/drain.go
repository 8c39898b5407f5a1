package worker

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

const (
	// abortGrace is how long aborted handlers get to return.
	abortGrace = 2 * time.Second
	// lastWriteGrace is how long the database then gets to take the last results.
	lastWriteGrace = 5 * time.Second
)

// drain hands back the jobs that have not started, and waits until the others have finished and all is written.
func (w *worker) drain() {
	w.handBack(0)
	if w.awaitQuiet(w.jobsCtx.Done()) || w.awaitQuietFor(abortGrace) {
		return
	}
	for _, t := range w.slots.tasks() {
		if t.job != nil && w.end(t, attempt.Result{Verdict: attempt.NotStarted}, 0) {
			w.log.Error("a handler ignored its context; its job is handed back as the worker exits", "job", t.job.ID, "handler", t.handler.Name)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastWriteGrace)
	defer cancel()
	w.await(ctx.Done(), func() bool { return w.unsettled == 0 })
}

func (w *worker) awaitQuietFor(limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return w.awaitQuiet(ctx.Done())
}

func (w *worker) awaitQuiet(giveUp <-chan struct{}) bool {
	return w.await(giveUp, w.quiet)
}

// await takes note of results until reached or giveUp, and reports which it was.
func (w *worker) await(giveUp <-chan struct{}, reached func() bool) bool {
	w.backlog.lanes = nil // nothing more is claimed, so nothing need be found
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
