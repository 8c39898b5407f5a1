package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// onSignal keeps what an API has said. If that is stop, it holds the job's keys in the whole fleet, or if asked to its handler.
func (j *job) onSignal(signal attempt.Signal) {
	j.trouble.Note(signal)
	if !admission.CausesHold(signal, j.charges) {
		return
	}
	if j.source.storeHold(func(ctx context.Context) error {
		return admission.HoldAsAsked(ctx, j.source.Store.DB, j.buckets(), signal)
	}) {
		j.heldBy.Store(&signal)
		if j.source.health.logged.Allows("hold on "+j.Handler.Name, patience) {
			j.source.Log.Info("holding a handler's jobs, or those of its key; `quota release` ends that", "handler", j.Handler.Name, "job", j.ID,
				"because", signal.String(), "asked_for", signal.Delay)
		}
	}
}

// storeHold reports whether it did.
func (s *Source) storeHold(store func(context.Context) error) bool {
	// Twice, since a claim that is made while the hold is being stored does not see it.
	s.holds.Add(1)
	defer s.holds.Add(1)
	ctx, cancel := context.WithTimeout(s.running, patience)
	defer cancel()
	err := store(ctx)
	if err != nil {
		s.health.report("cannot store the hold on jobs whose API has said stop or is down", err)
	}
	return err == nil
}

func (j *job) buckets() (buckets []rows.Bucket) {
	for _, charge := range j.charges {
		buckets = append(buckets, charge.Bucket)
	}
	if len(buckets) == 0 {
		buckets = append(buckets, admission.HandlerBucket(j.Handler.Name))
	}
	return buckets
}

// missedHold reports that the job has waited in line while an API told this worker to stop. The next claim knows whether it is meant.
func (j *job) missedHold() bool {
	return j.prefetched && j.holdsBefore != j.source.holds.Load()
}

// weighSignals takes the handler's own result, ahead of its deferred work.
func (j *job) weighSignals(result attempt.Result) {
	if result.RetryAfter != nil {
		j.onSignal(*result.RetryAfter)
	}
	if result.Verdict == attempt.Succeeded || (result.Verdict == attempt.SettledByEngine && !result.EngineFailed) {
		j.endOutage()
	} else if signal := j.trouble.Worst(); signal.Kind == attempt.Down || signal.Kind == attempt.Stop {
		j.noteOutage(signal)
	}
}

// retryAtNoCost turns the failure of a job whose API has said stop or is down into a retry at no cost, unless it has had many.
func (j *job) retryAtNoCost(ctx context.Context, result *attempt.Result) {
	if result.Verdict != attempt.Failed || j.BelongsToEngine() {
		return
	}
	signal, heldBy := j.trouble.Worst(), j.heldBy.Load()
	if heldBy != nil {
		signal = *heldBy
	} else if !j.Handler.Excuses(signal) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	had, err := j.source.Store.CountFreeRetries(ctx, &j.Job)
	if err == nil && had >= admission.FreeRetries {
		return
	}
	result.Verdict, result.FreeRetry = attempt.Snoozed, &signal
	result.Note = fmt.Sprintf("This attempt is not counted (%d of %d), because %s: %s", had+1, admission.FreeRetries, signal, result.Failure.Message)
	switch {
	case heldBy != nil:
		result.Delay = 0 // the hold keeps the job back, and it is then still the first of its key
	case signal.Delay > 0:
		result.Delay = signal.Delay + time.Second // available_at drops the fraction of this second
	default:
		result.Delay = admission.Backoff(had)
	}
}
