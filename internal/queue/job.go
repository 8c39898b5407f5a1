package queue

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// job implements engine.Task. It carries a job through its three shapes: stored, running and finished.
type job struct {
	row *rows.Stored
	attempt.Job
	ending rows.Entry

	source   *Source
	handler  *handler
	weight   engine.Weight
	decision admission.Decision
	charges  []rows.Charge
	// trouble is what its APIs have said, and heldBy the last of it for which a hold has been stored.
	trouble attempt.Trouble
	heldBy  atomic.Pointer[attempt.Signal]
	// holdsBefore is the source's holds as the job was found.
	holdsBefore int64
	// refusal, if set, is the job's result: it is not to be run at all.
	refusal                 *attempt.Result
	mayPrefetch, prefetched bool
	claimedAt, began        time.Time
	took                    time.Duration
	// carried is the rate limit in the payload, and middlewareLimit the one that the job turned out to have as it was built.
	carried, middlewareLimit policy.Limit
	// overrunning is set while the job is counted among the overruns.
	overrunning atomic.Bool
	// affectsNoOther is set when it has completed, with no consequence for a batch or a limit.
	affectsNoOther atomic.Bool

	// isInLine is set while it counts in its handler's supply, and hasReturned while its result waits for its process.
	isInLine, hasReturned atomic.Bool
	isOverQuota           bool
	// ended is closed when a workflow's step, or a job in a group of one, has its result.
	ended chan struct{}

	// stop is set while the job runs.
	stop atomic.Pointer[context.CancelCauseFunc]
	// seenChanged belongs to renewClaims.
	seenChanged bool
}

func rowSettings(row *rows.Stored) policy.Settings {
	return policy.Settings{MaxAttempts: max(row.MaxAttempts, 1)}
}

func (j *job) need() rows.Need {
	return j.row.Need.With(j.handler.goDefaults)
}

// prepare decodes the payload and works out the settings of the attempt with that number: the payload's,
// else the handler's, else the row's and the site's.
func (j *job) prepare(ctx context.Context, number int) (err error) {
	row, constants := j.row, j.source.info().Constants
	var payload []byte
	var unreadable error
	if row.PayloadSize > jobs.MaxPayloadSize {
		unreadable = fmt.Errorf("unreadable payload: it has %d bytes, and the size limit is %d", row.PayloadSize, jobs.MaxPayloadSize)
	} else {
		if int64(len(row.Payload)) < row.PayloadSize {
			if row.Payload, err = j.source.Store.Payload(ctx, row.ID); err != nil {
				return err
			}
			if row.Payload == nil {
				return fmt.Errorf("job %d changed as its payload was read", row.ID)
			}
		}
		payload, unreadable = jobs.DecodePayload(row.Payload)
	}
	row.Payload = nil

	reserved, fallback := policy.ReadReserved(payload), rowSettings(row)
	fallback.Timeout = policy.TimeoutSeconds(constants.MaxExecutionTime)
	j.Job = attempt.Job{
		ID: row.ID, Queue: row.Need.Queue, Handler: j.handler.Handler, Payload: payload, Priority: row.Lane.Priority,
		Attempt: min(number, math.MaxUint8), Created: row.Created, Settings: reserved.Settings.Or(j.handler.Settings).Or(fallback),
		WorkflowID: row.WorkflowID, StepIndex: row.StepIndex, BatchID: row.BatchID, ChainCatch: reserved.ChainCatch,
	}
	if need := j.need(); need.GroupLimit == 1 {
		j.Exclusive = rows.Fold(need.Group)
	}
	if row.WorkflowID != nil || j.Exclusive != "" {
		j.ended = make(chan struct{})
	}
	j.RetryDelay = j.Settings.Backoff.Delay(j.Attempt, constants.RetryBackoff)

	switch malformed := reserved.Settings.RateLimit.Check(j.Handler.Name); {
	case row.BatchCancelled:
		j.refuse("BatchCancelled", fmt.Sprintf("batch #%d was cancelled.", *row.BatchID))
	case j.handler.isGo && j.BelongsToEngine():
		j.refuse("NotAStep", "a Go handler cannot be a workflow step.")
	case unreadable != nil:
		j.refusal = new(attempt.Unreadable(unreadable))
	case malformed != nil:
		j.refuse("MalformedRateLimit", malformed.Error())
	case row.Attempts >= math.MaxUint8:
		j.refuse("OutOfAttempts", "the job has had 255 attempts, which is all that its row can count.")
	default:
		j.carried = reserved.Settings.RateLimit
	}
	return nil
}

// measure works out what a prepared job takes from its quotas.
func (j *job) measure(ctx context.Context) (err error) {
	if j.refusal != nil {
		return nil
	}
	fields := j.Payload
	if _, byPayload := j.source.admission.QuotasOf(j.Handler.Name); byPayload && j.WorkflowID != nil {
		if fields, err = j.source.Store.QuotaFields(ctx, j.ID); err != nil {
			return err
		}
	}
	var never error
	if j.charges, never = j.source.admission.Charges(j.Handler.Name, fields); never != nil {
		j.isOverQuota = true
		j.refuse("OverQuota", never.Error()+".")
	}
	return nil
}

func (j *job) refuse(class, why string) {
	j.refusal = &attempt.Result{Verdict: attempt.FailedPermanently, Failure: attempt.Failure{Class: `QueuetyWorker\` + class, Message: "Not run: " + why}}
}

// Weight implements engine.Task.
func (j *job) Weight() engine.Weight {
	return j.weight
}

var errClaimLost = errors.New("the job's row no longer shows this worker's claim")

// Run implements engine.Task.
func (j *job) Run(ctx context.Context) attempt.Result {
	s := j.source
	if j.refusal != nil {
		return j.refuseNow(ctx)
	}
	// Without its lease the process has been frozen or cut off, and the job may by now be another worker's.
	if j.awaitDeferredWork(ctx); ctx.Err() != nil || !s.Fleet.Covers(j.claimedAt) || j.missedHold() {
		return attempt.Result{Verdict: attempt.NotStarted}
	}
	if j.BelongsToEngine() {
		j.EngineHasSettled = func(ctx context.Context) bool { return s.Store.EngineHasSettled(ctx, &j.Job) }
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	j.stop.Store(&stop)
	j.OnSignal = j.onSignal

	result := j.handler.runner.Run(ctx, &j.Job, j.start)
	if j.refusal != nil {
		if result.Release != nil {
			_ = result.Release(ctx, false) // nothing is owed
		}
		return *j.refusal
	}
	if errors.Is(context.Cause(ctx), errClaimLost) && result.Verdict == attempt.Failed && !j.BelongsToEngine() {
		// This is written only if the row is ours after all, and then the job is not to blame.
		result.Verdict, result.Note = attempt.Snoozed, restoredNote
	}
	if wait := result.Overrun; wait != nil {
		j.overrunning.Store(true)
		s.claimed.overruns.Add(1)
		result.Overrun = func() attempt.Result {
			defer j.endOverrun()
			return wait()
		}
		s.Log.Error("a Go handler ignores its context; its job stays claimed until it returns or the worker exits", "job", j.ID, "handler", j.Handler.Name)
	}
	return result
}

// refuseNow returns the job's refusal, unless that may rest on a quota which its handler no longer has.
func (j *job) refuseNow(ctx context.Context) attempt.Result {
	if j.isOverQuota && !j.handler.isGo && !j.Handler.IsCurrent(j.Since) {
		if now, err := j.source.PHP.DescribeSince(ctx, j.Handler.Name, j.Since); err != nil {
			return attempt.Result{Verdict: attempt.NotStarted, Err: err}
		} else if now.Version != j.Handler.Version {
			return attempt.Result{Verdict: attempt.NotStarted, Described: &now}
		}
	}
	return *j.refusal
}

func (j *job) endOverrun() {
	if j.overrunning.Swap(false) {
		j.source.claimed.overruns.Add(-1)
	}
}

// start is called just before the handler runs, and reports whether it may.
func (j *job) start(declared policy.Settings) bool {
	j.leaveLine()
	if err := declared.RateLimit.Check(j.Handler.Name); err != nil {
		j.refuse("MalformedRateLimit", err.Error())
		return false
	}
	j.middlewareLimit = declared.RateLimit
	if !j.decision.Covers(declared.RateLimit) {
		return false
	}
	if j.began.IsZero() && !j.BelongsToEngine() {
		// A job that may be one that kills its worker could do so before its row is written.
		j.source.recorder.add(j.source.running, record{entry: &rows.Entry{Event: rows.Started, Job: &j.Job}}, j.Crashes > 0)
	}
	if j.began.IsZero() {
		j.began = time.Now()
	}
	return true
}

// Finish implements engine.Task.
func (j *job) Finish(ctx context.Context, result attempt.Result) {
	j.stop.Store(nil)
	j.Payload = nil // a result may wait a long time to be written
	j.source.claimed.largeBytes.Add(-j.largeBytes())
	if j.leaveLine(); !j.began.IsZero() && j.refusal == nil {
		j.took = time.Since(j.began)
		j.handler.pace.Observe(j.took)
	} else if j.prefetched && result.Verdict == attempt.NotStarted {
		j.handler.pace.Reset() // or the next claim would be as large, and come back as well
	}
	j.endOverrun()
	j.weighSignals(result)
	if result.Later != nil {
		j.awaitProcess(ctx, result.Later)
	} else {
		j.end(ctx, result, true)
	}
}

// end sends the result to be written.
func (j *job) end(ctx context.Context, result attempt.Result, hasSlot bool) {
	s := j.source
	j.repeat(&result)
	j.retryAtNoCost(ctx, &result)
	j.ending = rows.Entry{
		Job: &j.Job, Result: result, Limited: j.decision.RateLimited(), Charges: j.decision.Charges(), Began: !j.began.IsZero(), Duration: j.took,
		Unique: j.row.Ties.Unique,
	}
	if j.ended != nil {
		close(j.ended)
	}

	switch result.Verdict {
	case attempt.NotStarted:
		j.ending.Event = rows.HandedBack
	case attempt.Succeeded:
		j.ending.Event = rows.Completed
		j.affectsNoOther.Store(j.BatchID == nil && !j.decision.Counted() && j.middlewareLimit.IsZero())
	case attempt.Snoozed:
		j.ending.Event = rows.Snoozed
	case attempt.SettledByEngine:
		j.ending.Event = rows.LeftToEngine
	case attempt.Failed, attempt.FailedPermanently:
		if result.Verdict == attempt.Failed && !j.IsLast() {
			j.ending.Event, j.ending.Delay = rows.Retried, j.RetryDelay
		} else {
			j.ending.Event = rows.Buried
			j.ending.OwesBurial = j.BelongsToEngine() || j.ChainCatch || (j.Handler.HasFailedHook && j.refusal == nil)
			j.lookForListener(ctx)
		}
	}
	// A job may have failed because the database is away. Waiting shows that it is not, before the next attempt is spent.
	wait := hasSlot && (result.Verdict == attempt.Failed || result.Release != nil)
	written := s.recorder.add(ctx, record{entry: &j.ending, ends: j, urgent: s.Slots == 1 || j.decision.FreesOnEnd() || j.Awaited}, wait)
	if result.Release != nil {
		var owed []attempt.Callback
		if written {
			owed = j.ending.Callbacks
		}
		s.runCallbacksInProcess(ctx, result.Release, owed)
	}
}

// largeBytes is what the job's payload counts against largePayloads.
func (j *job) largeBytes() int64 {
	if j.row.PayloadSize > largePayload {
		return j.row.PayloadSize
	}
	return 0
}
