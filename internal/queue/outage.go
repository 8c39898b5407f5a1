package queue

import (
	"context"
	"slices"
	"sync"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// streaks are the jobs of each bucket that have failed here after an API's signal, since one last succeeded.
// They are kept in memory, so that a success costs no query.
type streaks struct {
	mu       sync.Mutex
	byBucket map[rows.Bucket]streak
}

type streak struct {
	jobs []int64
	// isReported is set once earlier jobs of it have been taken for an outage.
	isReported bool
}

// mostStreaks bounds those of keys that never succeed again.
const mostStreaks = 100_000

// add returns the jobs to report: the streak's each time that there are enough for an outage, and after that each job that was still running.
func (s *streaks) add(bucket rows.Bucket, id int64) (jobs []int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byBucket == nil || len(s.byBucket) > mostStreaks {
		s.byBucket = map[rows.Bucket]streak{}
	}
	row := s.byBucket[bucket]
	if !slices.Contains(row.jobs, id) {
		row.jobs = append(row.jobs, id)
	}
	if len(row.jobs) >= admission.OutageJobs {
		jobs, row = row.jobs, streak{isReported: true}
	} else if row.isReported {
		jobs = []int64{id}
	}
	s.byBucket[bucket] = row
	return jobs
}

func (s *streaks) any() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.byBucket) > 0
}

func (s *streaks) end(bucket rows.Bucket) (wasReported bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasReported = s.byBucket[bucket].isReported
	delete(s.byBucket, bucket)
	return wasReported
}

// noteOutage counts a job that has not succeeded after a signal. It comes before the result, which lets the next probe start.
func (j *job) noteOutage(signal attempt.Signal) {
	s := j.source
	for _, bucket := range j.buckets() {
		var failed []int64
		if j.decision.Probes(bucket) {
			failed = []int64{j.ID}
		} else if !j.Handler.IgnoresOutages {
			failed = s.streaks.add(bucket, j.ID)
		}
		if len(failed) == 0 {
			continue
		}
		s.storeHold(func(ctx context.Context) error {
			began, err := admission.HoldForOutage(ctx, s.Store.DB, bucket, signal, failed)
			if began && err == nil {
				s.Log.Warn("an API is failing, so its jobs are held and tried one at a time", append(j.holdFields(bucket), "cause", signal.String())...)
			}
			return err
		})
	}
}

// endOutage is for a job whose handler has succeeded.
func (j *job) endOutage() {
	s := j.source
	if !j.decision.Counted() && !s.streaks.any() {
		return
	}
	for _, bucket := range j.buckets() {
		if !s.streaks.end(bucket) && !j.decision.Probes(bucket) {
			continue
		}
		s.storeHold(func(ctx context.Context) error {
			ended, err := admission.EndOutage(ctx, s.Store.DB, bucket)
			if ended && err == nil {
				s.Log.Info("the API is back, so its jobs go on", j.holdFields(bucket)...)
			}
			return err
		})
	}
}

func (j *job) holdFields(bucket rows.Bucket) []any {
	fields := []any{"handler", j.Handler.Name}
	if i := slices.IndexFunc(j.charges, func(c rows.Charge) bool { return c.Bucket == bucket }); i >= 0 {
		fields = append(fields, "quota", j.charges[i].Quota.Name, "key", j.charges[i].Key())
	}
	return fields
}
