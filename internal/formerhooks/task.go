package hooks

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
)

// task implements engine.Task.
type task struct {
	*Source
	// isTaker has it take hooks before it runs the first.
	isTaker, started bool
}

// Weight implements engine.Task.
func (t *task) Weight() engine.Weight {
	return engine.Weight{PHP: engine.WholeSlot}
}

// Run implements engine.Task.
func (t *task) Run(ctx context.Context) attempt.Result {
	if t.isTaker {
		t.take(ctx)
	}
	hook, found := t.next()
	if !found {
		return attempt.Result{Verdict: attempt.NotStarted}
	}
	hook.More = func() bool { return t.hasMore(hook.Name) }
	began := time.Now()
	result := t.scheduler.Run(ctx, hook)
	if t.Ran != nil && result.Verdict != attempt.NotStarted {
		t.Ran(t.kind, hook.Name, result.Verdict == attempt.Failed, time.Since(began))
	}
	if result.Verdict == attempt.Failed {
		t.Log.Warn(t.kind+" failed", "hook", hook.Name, "id", hook.ID, "error", result.Failure.Message, "class", result.Failure.Class)
	} else if result.Err != nil {
		t.report(result.Err)
	}
	t.scheduler.End(hook, result)

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pollAt = (time.Time{}); result.Verdict == attempt.NotStarted {
		t.pollAt = time.Now().Add(pollInterval) // it may be due still, and no more ours than now
	}
	t.settle()
	return result
}

func (t *task) next() (hook Hook, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.started = true
	t.unstarted--
	if len(t.ready) == 0 || t.claiming.Err() != nil {
		return hook, false
	}
	hook, t.ready = t.ready[0], t.ready[1:]
	if t.isTaker || len(t.ready) == 0 {
		t.wake() // for the tasks of the others, or for the next Take
	}
	return hook, true
}

// Finish implements engine.Task.
func (t *task) Finish(context.Context, attempt.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tasks--
	if !t.started {
		if t.unstarted--; t.isTaker {
			t.last = due
		}
	}
}
