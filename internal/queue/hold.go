package queue

import (
	"context"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// hold stops the job's keys in the whole fleet, or else its handler, because an API has said to.
func (j *job) hold(retry attempt.RetryAfter) {
	s := j.source
	if len(j.charges) == 0 && retry.Overheard {
		return
	}
	// Twice, since a claim that is made while the hold is being stored does not see it.
	s.holds.Add(1)
	defer s.holds.Add(1)
	ctx, cancel := context.WithTimeout(s.running, patience)
	defer cancel()
	if err := admission.HoldAsAsked(ctx, s.Store.DB, j.buckets(), retry.Delay); err != nil {
		s.health.report("cannot hold the jobs that were told to retry later", err)
		return
	}
	j.isHeld.Store(true)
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

// retryAtNoCost turns the failure of a job that is held into a retry at no cost, unless it has had many.
// It sets no delay: the hold keeps the job back, and it is then still the first of its key.
func (j *job) retryAtNoCost(ctx context.Context, result *attempt.Result) {
	if result.RetryAfter != nil {
		j.hold(*result.RetryAfter)
	}
	if result.Verdict != attempt.Failed || !j.isHeld.Load() || j.BelongsToEngine() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if had, err := j.source.Store.CountFreeRetries(ctx, &j.Job); err != nil || had < admission.FreeRetries {
		result.Verdict, result.Delay, result.IsFreeRetry = attempt.Snoozed, 0, true
		result.Note = fmt.Sprintf("It was told to retry later, so this attempt is not counted (%d of %d): %s", had+1, admission.FreeRetries, result.Failure.Message)
	}
}
