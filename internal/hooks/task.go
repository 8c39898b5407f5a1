package hooks

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// runState is the part of a run that no scheduler needs. One that was inherited has none.
type runState struct {
	backlog *backlog
	item    item
	// isHeld reports that an API has told it to retry later.
	isHeld atomic.Bool
}

// task implements engine.Task for the next run of a claim.
type task struct {
	*Source
	of   *Claim
	run  *Run
	rule admission.HookRule
	// charges end with the run's process, once it has begun.
	charges []rows.Charge
	// isRecorded is closed when the run's result is, which the end of its process must not overtake.
	isRecorded chan struct{}
}

// newTask needs the mutex.
func (s *Source) newTask(c *Claim) *task {
	run := c.Unstarted[0]
	c.hasTask, c.hook, c.taskBegan = true, run.Hook, time.Now()
	t := &task{Source: s, of: c, run: run, rule: s.rules.For(run.Hook), charges: c.charges, isRecorded: make(chan struct{})}
	run.Call = attempt.Call{
		Hook: run.Hook, Timeout: cmp.Or(t.rule.Timeout, s.listing.Timeout), Hear: t.hear, OnSignal: t.hold, Lacks: s.mayLack, Ended: t.processEnded,
		Backlog: attempt.Backlog{Since: time.Unix(0, run.item.seenAt), More: t.hasMore},
	}
	return t
}

// Weight implements engine.Task.
func (t *task) Weight() engine.Weight {
	return engine.Weight{PHP: engine.WholeSlot}
}

// Run implements engine.Task. It ignores the engine's context, since a stop does not cut a run short.
func (t *task) Run(context.Context) attempt.Result {
	defer close(t.isRecorded)
	result := t.scheduler.Run(t.claiming, t.of, t.run)
	if result.Verdict == attempt.NotStarted && t.run.Began {
		result = attempt.Result{Verdict: attempt.Failed, Failure: attempt.Failure{Message: result.Err.Error()}}
	}
	if result.Verdict == attempt.NotStarted {
		t.noteNotStarted(result.Err)
		return result
	}
	t.report(firing, nil)
	run := t.run
	run.EndedAt, run.Outcome, run.Failure = time.Now(), history.Succeeded, result.Failure
	if run.StartedAt = cmp.Or(run.StartedAt, run.EndedAt); result.Failure.Class == attempt.StoppedClass {
		run.Outcome = history.Stopped
	} else if result.Verdict == attempt.Failed {
		run.Outcome = history.Failed
		t.holdIfBroken(run)
	}
	t.recordEnd(run, t.rule)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.of.Unstarted, t.of.Ended = t.of.Unstarted[1:], append(t.of.Ended, run)
	t.of.isOver = t.of.isOver || run.Outcome != history.Succeeded || run.isHeld.Load()
	took := run.EndedAt.Sub(run.StartedAt) + time.Millisecond
	run.backlog.pace = (cmp.Or(run.backlog.pace, took) + took) / 2
	if run.backlog.forget(run.item); !run.Began {
		run.backlog.retryAt = time.Now().Add(time.Minute) // it may be due still, and fail the same way
	}
	return result
}

func (t *task) noteNotStarted(err error) {
	restFor := ""
	switch {
	case errors.Is(err, attempt.ErrMissingPlugin):
		restFor = t.missing.subject()
	case !errors.Is(err, ErrGone) && !errors.Is(err, ErrOtherRunner):
		restFor = "the site's PHP"
		t.report(firing, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if errors.Is(err, ErrGone) {
		t.run.backlog.forget(t.run.item)
		t.of.Unstarted = t.of.Unstarted[1:]
		return
	}
	if t.of.isOver = true; restFor != "" {
		t.restUntil, t.restFor = time.Now().Add(lookInterval), restFor
	} else {
		t.run.backlog.retryAt = time.Now().Add(lookInterval)
	}
}

// hear takes what PHP says of the run.
func (t *task) hear(report attempt.Report) {
	run := t.run
	isBeginning := report.Began && !run.Began
	if run.Report = report; !isBeginning {
		return
	}
	run.StartedAt, run.Outcome = time.Now(), history.Running
	t.mu.Lock()
	if t.unended, t.of.charges = t.unended+1, nil; run.StartedAt.Sub(run.DueAt) > lateAfter {
		run.WaitedFor = run.backlog.waits.longest(run.DueAt)
	}
	t.mu.Unlock()
	if run.WaitedFor == "" && t.startedAt.Sub(run.DueAt) > lateAfter {
		run.WaitedFor = "a worker: it was due before this one began"
	}
	t.recorder.addRun(run.Run)
}

// hasMore reports whether another run of the hook can soon use its process.
func (t *task) hasMore() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	b := t.run.backlog
	for _, doneAt := range b.taken {
		if doneAt.IsZero() && len(t.charges) == 0 {
			return t.claiming.Err() == nil
		}
	}
	return t.claiming.Err() == nil && len(b.entries) > 0 && !b.isStopped
}

// hold stops the run's quotas in the whole fleet, or else its hook, because an API has said to.
func (t *task) hold(signal attempt.Signal) {
	if !admission.CausesHold(signal, t.charges) {
		return
	}
	var buckets []rows.Bucket
	for _, charge := range t.charges {
		buckets = append(buckets, charge.Bucket)
	}
	if len(buckets) == 0 {
		buckets = append(buckets, admission.HookBucket(t.run.Hook))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.claiming), patience)
	defer cancel()
	err := admission.HoldAsAsked(ctx, t.DB, buckets, signal)
	t.warn(ctx, err)
	t.run.isHeld.Store(err == nil)
}

// processEnded comes after the run's deferred work, which may have called an API or scheduled more.
func (t *task) processEnded(failure *attempt.Failure) {
	<-t.isRecorded
	if failure != nil {
		run := t.run.Run
		run.Failure = *failure
		run.Failure.Message = "It returned, but its deferred work was cut short: " + failure.Message
		t.recorder.addRun(run)
	}
	if len(t.charges) > 0 {
		t.recorder.addCharges(admission.Charged{Token: t.of.Token, Charges: t.charges, Began: true})
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.claiming), patience)
		defer cancel()
		_ = t.recorder.write(ctx) // tidy tries again
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unended--; t.unended == 0 {
		timing.Wake(t.lookNow)
		t.wake()
	}
}

// Finish implements engine.Task. It keeps the slot during a release, so that the line is not passed over for being taken.
func (t *task) Finish(context.Context, attempt.Result) {
	t.mu.Lock()
	c := t.of
	c.hasTask = false
	t.shares.used[c.need.Group] += time.Since(c.taskBegan)
	if !c.isOver && len(c.Unstarted) > 0 && time.Since(c.madeAt) < claimLife && t.claiming.Err() == nil {
		t.mu.Unlock()
		t.wake()
		return
	}
	released := t.release(c)
	t.mu.Unlock()
	timing.Within(released, writeInterval)
}

// recordEnd also plans the next attempt, if one is asked for.
func (s *Source) recordEnd(run *Run, rule admission.HookRule) {
	failed := run.Outcome != history.Succeeded
	var retry *history.Run
	switch {
	case !failed || !run.CanRetry():
	case run.isHeld.Load() && run.FreeRetries < admission.FreeRetries:
		retry = run.Retry(time.Now()) // the hold keeps it back
		retry.Attempt, retry.FreeRetries = run.Attempt, run.FreeRetries+1
	case run.Attempt < rule.Attempts && rule.Backoff > 0:
		retry = run.Retry(time.Now().Add(rule.Backoff))
	case run.Attempt < rule.Attempts:
		retry = run.Retry(time.Now().Add(policy.Backoff{}.Delay(run.Attempt, "")))
	}
	if retry != nil {
		s.recorder.addRun(run.Run, *retry)
	} else {
		s.recorder.addRun(run.Run)
	}
	if s.Ran != nil {
		s.Ran(string(s.kind), run.Hook, failed, run.EndedAt.Sub(run.StartedAt))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !failed {
		s.totals.Succeeded++
		return
	}
	s.totals.Failed++
	fields := []any{"hook", run.Hook, "error", run.Failure.Message, "class", run.Failure.Class}
	if run.ActionID != 0 {
		fields = append(fields, "id", run.ActionID)
	}
	if retry != nil {
		fields = append(fields, "retry_in", time.Until(retry.DueAt).Round(time.Second))
	}
	s.Log.Warn(string(s.kind)+" failed", fields...)
}
