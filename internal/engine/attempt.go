package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

var notStarted = attempt.Result{Verdict: attempt.NotStarted}

// attempt runs a task in its slot.
func (w *Worker) attempt(task queued) {
	running := task.member.set.running
	if task.member.set.claiming.Err() != nil {
		task.finish(running, notStarted)
		return
	}
	result := unlessAborted(running, task.Run(running))
	if result.Overrun == nil {
		task.finish(running, result)
		return
	}

	// The slot goes to other tasks. This one stays claimed, so that it cannot run a second time beside itself.
	w.mu.Lock()
	defer w.mu.Unlock()
	w.overruns[task] = result
	go func() {
		late := unlessAborted(running, result.Overrun())
		w.mu.Lock()
		_, waitedFor := w.overruns[task]
		delete(w.overruns, task)
		w.mu.Unlock()
		if waitedFor {
			task.finish(running, late)
		}
	}()
}

func (task queued) finish(ctx context.Context, result attempt.Result) {
	set := task.member.set
	set.worker.slots.phpLoad.Add(-task.weight.PHP)
	task.Finish(ctx, result)
	if result.Verdict != attempt.NotStarted {
		set.hasRun.Store(true)
	}
	set.tasks.Add(-1)
}

// unlessAborted spares a task the attempt that the worker's stop cut short.
func unlessAborted(running context.Context, result attempt.Result) attempt.Result {
	if result.Verdict == attempt.Failed && errors.Is(context.Cause(running), attempt.ErrAborted) {
		result.Verdict = attempt.NotStarted
	}
	return result
}

// abandonOverruns finishes the tasks whose handlers are still running, with the results that they had when told to stop.
func (w *Worker) abandonOverruns(ctx context.Context, sets []*Set) {
	w.mu.Lock()
	abandoned := map[queued]attempt.Result{}
	for task, result := range w.overruns {
		if slices.Contains(sets, task.member.set) {
			abandoned[task] = result
			delete(w.overruns, task)
		}
	}
	w.mu.Unlock()
	for task, result := range abandoned {
		task.finish(ctx, result)
	}
}

// handBack gives up a source's prefetched tasks if the first has waited for at least patience, and reports whether it has.
func (w *Worker) handBack(m *member, patience time.Duration) bool {
	tasks := w.slots.withdraw(&m.line, patience)
	for _, waiting := range tasks {
		waiting.finish(m.set.running, notStarted)
	}
	return len(tasks) > 0
}
