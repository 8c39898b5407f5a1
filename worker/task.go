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
	// claimedAt is before the claim was written, and queuedAt after.
	claimedAt, queuedAt time.Time

	// stop ends the job once it is running, and stopBy is when it should have ended.
	stop   atomic.Pointer[context.CancelCauseFunc]
	stopBy atomic.Pointer[time.Time]
	// stubborn belongs to the slots, and seenChanged to watchClaims.
	stubborn, seenChanged bool

	// ended makes sure that a task has one ending, even if the worker gives up on its handler.
	ended atomic.Bool
	// What the attempt left, for the claimer to read once it is written.
	ending          rows.Entry
	middlewareLimit policy.Limit
	siteErr         error
	// keepsCallbacks has the job's own slot run its batch's callbacks, which must follow its failed().
	keepsCallbacks bool
}

func (t *task) interrupt(cause error) {
	if stop := t.stop.Load(); stop != nil {
		(*stop)(cause)
		if stopBy := t.stopBy.Load(); stopBy == nil || time.Until(*stopBy) > 0 {
			t.stopBy.Store(new(time.Now()))
		}
	}
}

// run runs a task in its slot.
func (w *worker) run(t *task) {
	if t.job == nil {
		w.runCallbacks(t.callbacks)
		return
	}
	ctx, stop := context.WithCancelCause(w.jobsCtx)
	defer stop(nil)
	t.stop.Store(&stop)

	result, duration := w.attempt(ctx, t)
	t.job.Payload = nil // a result may wait a long time to be written
	if result.Verdict == attempt.Failed && errors.Is(context.Cause(ctx), errAborted) {
		result.Verdict = attempt.NotStarted
	}
	var owed []attempt.Callback
	if w.awaitWrite(w.end(t, result, duration)) {
		owed = t.ending.Callbacks
	}
	if result.Release != nil {
		w.runHeldCallbacks(result.Release, owed)
	}
}

// awaitWrite waits for a record, if it has a channel, and reports whether it is known to be written.
func (w *worker) awaitWrite(written chan struct{}) bool {
	if written == nil {
		return false
	}
	select {
	case <-written:
		return true
	case <-w.jobsCtx.Done(): // the slot may hold a PHP process, which has to end before the writing does
		return false
	}
}

func (w *worker) attempt(ctx context.Context, t *task) (attempt.Result, time.Duration) {
	if t.refusal != nil {
		return *t.refusal, 0
	}
	select {
	case <-w.stopping:
		// The claimer may be inside a query, and not have handed this job back yet.
		return attempt.Result{Verdict: attempt.NotStarted}, 0
	default:
	}
	if time.Since(t.claimedAt) > rows.Grace/2 && !w.steadiness.unbrokenSince(t.claimedAt) {
		// The process has been frozen or cut off, and the job may by now be another worker's.
		return attempt.Result{Verdict: attempt.NotStarted}, 0
	}
	if t.job.BelongsToEngine() {
		t.job.EngineHasSettled = func(ctx context.Context) bool { return w.store.EngineHasSettled(ctx, t.job) }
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
		if began.IsZero() {
			w.recordStart(t.job)
			began = time.Now()
		}
		if timeout := t.job.Settings.Timeout; timeout > 0 {
			t.stopBy.Store(new(began.Add(timeout)))
		}
		return true
	})
	if refused != nil {
		if result.Release != nil {
			_ = result.Release(ctx, false) // nothing is owed
		}
		return *refused, 0
	}
	if began.IsZero() {
		return result, 0
	}
	duration := time.Since(began)
	t.handler.pace.observe(duration, t.forecast.bytes)
	return result, duration
}

// recordStart waits for the row only if the job may be one that kills its worker, which it could do before the row is written.
func (w *worker) recordStart(job *attempt.Job) {
	if job.BelongsToEngine() {
		return
	}
	started := record{entry: &rows.Entry{Event: rows.Started, Job: job}}
	if job.Crashes > 0 {
		started.written = make(chan struct{})
	}
	w.recorder.add(started)
	w.awaitWrite(started.written)
}

// admittedUnder reports whether the job's admission took account of a limit that only its middleware could tell.
// If not, the job goes back to be admitted again.
func (t *task) admittedUnder(limit policy.Limit) bool {
	rank := slices.Index(rows.Precedence, t.rule.Source)
	return limit.IsZero() || limit == t.rule.Limit || (rank >= 0 && rank < slices.Index(rows.Precedence, rows.FromMiddleware))
}

// end sends a task's result to be written, unless it already has one. It returns a channel if the slot is to wait for that.
func (w *worker) end(t *task, result attempt.Result, duration time.Duration) (written chan struct{}) {
	if t.ended.Swap(true) {
		return nil
	}
	job := t.job
	t.siteErr, t.keepsCallbacks = result.Err, result.Release != nil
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
			t.ending.Event, t.ending.Delay = rows.Retried, job.RetryDelay
		} else {
			t.ending.Event = rows.Buried
			t.ending.OwesBurial = job.BelongsToEngine() || job.ChainCatch || (job.Handler.HasFailedHook && t.refusal == nil)
		}
	}
	// A job may have failed because the database is away. Waiting shows that it is not, before the next attempt is spent.
	if result.Verdict == attempt.Failed || result.Release != nil {
		written = make(chan struct{})
	}
	w.recorder.add(record{entry: &t.ending, ends: t, written: written, urgent: w.serial() || t.ticket.FreesOnEnd()})
	return written
}
