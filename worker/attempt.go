package worker

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

var notStarted = attempt.Result{Verdict: attempt.NotStarted}

// attempt runs a task in its slot.
func (w *Worker) attempt(task Task) {
	if w.claiming.Err() != nil {
		task.Finish(w.running, notStarted)
		return
	}
	result := w.unlessAborted(task.Run(w.running))
	if result.Overrun == nil {
		task.Finish(w.running, result)
		return
	}

	// The slot goes to other tasks. This one stays claimed, so that it cannot run a second time beside itself.
	w.mu.Lock()
	defer w.mu.Unlock()
	w.overruns[task] = result
	go func() {
		late := w.unlessAborted(result.Overrun())
		w.mu.Lock()
		_, waitedFor := w.overruns[task]
		delete(w.overruns, task)
		w.mu.Unlock()
		if waitedFor {
			task.Finish(w.running, late)
		}
	}()
}

// unlessAborted spares a task the attempt that the worker's stop cut short.
func (w *Worker) unlessAborted(result attempt.Result) attempt.Result {
	if result.Verdict == attempt.Failed && errors.Is(context.Cause(w.running), attempt.ErrAborted) {
		result.Verdict = attempt.NotStarted
	}
	return result
}

// abandonOverruns finishes the tasks whose handlers are still running, with the results that they had when told to stop.
func (w *Worker) abandonOverruns(ctx context.Context) {
	w.mu.Lock()
	abandoned := w.overruns
	w.overruns = nil
	w.mu.Unlock()
	for task, result := range abandoned {
		task.Finish(ctx, result)
	}
}

// handBack gives up the prefetched tasks if the first has waited for at least patience, and reports whether it has.
func (w *Worker) handBack(patience time.Duration) bool {
	tasks := w.slots.withdraw(patience)
	for _, waiting := range tasks {
		waiting.Finish(w.running, notStarted)
	}
	return len(tasks) > 0
}
