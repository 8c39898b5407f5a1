package worker

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/limiter"
)

var (
	errAborted   = errors.New("the worker is stopping")
	errClaimLost = errors.New("the job's row no longer shows this worker's claim")
)

// task is what a slot runs: a claimed job, or else a list of callbacks.
type task struct {
	pick
	prepared
	// need is rowNeed, with what the handler adds.
	need, rowNeed rows.Need
	ticket        limiter.Ticket
	// rule is the rate limit under which the job was admitted.
	rule      rows.Rule
	callbacks []attempt.Callback
	addedAt   time.Time

	// stop ends the job once it is running.
	stop atomic.Pointer[context.CancelCauseFunc]
	// ended makes sure that a task has one ending, even if the worker gives up on its handler.
	ended atomic.Bool
	// What the attempt left, for the claimer to read once it is written.
	ending          rows.Entry
	middlewareLimit policy.Limit
	siteErr         error
	// written, if set, is closed when the ending has been written.
	written chan struct{}
}

// run runs a task in its slot.
func (w *worker) run(t *task) {
	if t.job == nil {
		runCallbacks(w.jobsCtx, w.store, w.opts, t.callbacks)
		return
	}
	ctx, stop := context.WithCancelCause(w.jobsCtx)
	defer stop(nil)
	t.stop.Store(&stop)

	result, duration := w.attempt(ctx, t)
	if result.Verdict == attempt.Failed && errors.Is(context.Cause(ctx), errAborted) {
		result.Verdict = attempt.NotStarted
	}
	if result.Release != nil {
		t.written = make(chan struct{})
	}
	ended := w.end(t, result, duration)
	if result.Release != nil {
		buried := false
		if ended {
			<-t.written
			buried = t.ending.Applied && t.ending.Event == rows.Buried
		}
		result.Release(w.jobsCtx, buried)
	}
}

func (w *worker) attempt(ctx context.Context, t *task) (attempt.Result, time.Duration) {
	if t.refusal != nil {
		return *t.refusal, 0
	}
	var began time.Time
	var refused *attempt.Result
	result := t.handler.runner.Run(ctx, t.job, func(declared policy.Settings) bool {
		if err := declared.RateLimit.Check(t.handler.Name); err != nil {
			refused = refusal("MalformedRateLimit", "Not run: "+err.Error())
			return false
		}
		if t.middlewareLimit = declared.RateLimit; !t.admittedUnder(declared.RateLimit) {
			return false
		}
		if !t.job.BelongsToEngine() {
			w.recorder.add(&rows.Entry{Event: rows.Started, Job: t.job}, nil, false)
		}
		began = time.Now()
		return true
	})
	if refused != nil {
		return *refused, 0
	}
	if began.IsZero() {
		return result, 0
	}
	duration := time.Since(began)
	t.handler.pace.observe(duration, t.forecast.bytes)
	return result, duration
}

// admittedUnder reports whether the job's admission took account of a limit that only its middleware could tell.
// If not, the job goes back to be admitted again.
func (t *task) admittedUnder(limit policy.Limit) bool {
	rank := slices.Index(rows.Precedence, t.rule.Source)
	return limit.IsZero() || limit == t.rule.Limit || (rank >= 0 && rank < slices.Index(rows.Precedence, rows.FromMiddleware))
}

// end sends a task's result to be written, unless it already has one.
func (w *worker) end(t *task, result attempt.Result, duration time.Duration) bool {
	if t.ended.Swap(true) {
		return false
	}
	job := t.job
	t.siteErr = result.Err
	t.ending = rows.Entry{
		Job: job, Duration: duration, Failure: result.Failure, Note: result.Note, MemoryKB: result.MemoryKB,
		Limited: !t.rule.Limit.IsZero(),
	}
	switch result.Verdict {
	case attempt.NotStarted:
		t.ending.Event = rows.HandedBack
	case attempt.Succeeded:
		t.ending.Event = rows.Completed
	case attempt.Snoozed:
		t.ending.Event, t.ending.Delay = rows.Snoozed, result.Delay
	case attempt.SettledByEngine:
		t.ending.Event = rows.LeftToEngine
	case attempt.Failed, attempt.Hopeless:
		if result.Verdict == attempt.Failed && !job.IsLast() {
			t.ending.Event, t.ending.Delay = rows.Retried, job.Settings.Backoff.Delay(job.Attempt, w.opts.Constants.RetryBackoff)
		} else {
			t.ending.Event = rows.Buried
			hasHooks := job.ChainCatch || (job.Handler.HasFailedHook && t.refusal == nil)
			t.ending.OwesBurial = job.BelongsToEngine() || (hasHooks && result.Release == nil)
		}
	}
	// Whatever waits for this result gets it without the usual pause for a fuller batch.
	urgent := w.serial() || t.ticket.Constrained() || t.written != nil
	w.recorder.add(&t.ending, t, urgent)
	return true
}
