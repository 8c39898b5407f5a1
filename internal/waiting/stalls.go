package waiting

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Stall is a queue with a job that has long been due, although nothing holds it on purpose.
type Stall struct {
	Queue string
	// Due is counted up to admin.MostCounted.
	Due, Job int64
	Since    time.Time
	Reason   Reason
}

// Excuses are when a handler's jobs in a queue were last seen held on purpose. A limit that a backlog keeps full still has
// a free place at many a look, so one look cannot tell that a job waits only for its turn.
type Excuses map[[2]string]time.Time

// Stalls looks at that many queues at most, for jobs that have been due for the given time. It keeps an excuse for as long.
func Stalls(ctx context.Context, store *queue.Store, age time.Duration, mostQueues int, excuses Excuses) (stalls []Stall, err error) {
	maps.DeleteFunc(excuses, func(_ [2]string, at time.Time) bool { return time.Since(at) > age })
	names, err := admin.QueueNames(ctx, store.DB, nil, mostQueues)
	if err != nil {
		return nil, err
	}
	gauges, err := admin.MeasureQueues(ctx, store.DB, names, admin.MostCounted)
	names, due := nil, map[string]int64{}
	for _, q := range gauges {
		if !q.Paused && q.OldestDueAt != 0 && q.OldestDue >= age {
			names, due[rows.Fold(q.Queue)] = append(names, q.Queue), q.Due
		}
	}
	if len(names) == 0 {
		return nil, err
	}
	ids, err := admin.FirstOverdue(ctx, store.DB, names, age)
	if err != nil {
		return nil, err
	}
	return stallsAmong(ctx, store, ids, due, excuses)
}

// stallsAmong takes overdue jobs, and how many are due in each queue by its folded name.
func stallsAmong(ctx context.Context, store *queue.Store, ids []int64, due map[string]int64, excuses Excuses) (stalls []Stall, err error) {
	for i := 0; i < len(ids) && err == nil; i++ {
		var job *admin.JobDetail
		if job, err = admin.ReadJob(ctx, store.DB, ids[i], 0); job == nil || due[rows.Fold(job.Queue)] == 0 {
			continue
		}
		// The first job of a backlog that moves has often been claimed by now. It still stands for those behind it.
		job.Status = "pending"
		var reasons []Reason
		reasons, err = Explain(ctx, store, job, Code{})
		key := [2]string{rows.Fold(job.Queue), rows.Fold(job.Handler)}
		if slices.ContainsFunc(reasons, Reason.isOnPurpose) {
			excuses[key] = time.Now()
		} else if len(reasons) > 0 && (reasons[0].Kind != Turn || excuses[key].IsZero()) {
			stalls = append(stalls, Stall{job.Queue, due[rows.Fold(job.Queue)], job.ID, *job.AvailableAt, reasons[0]})
			delete(due, rows.Fold(job.Queue))
		}
	}
	return stalls, err
}

func (r Reason) isOnPurpose() bool {
	return !r.isMalformed && !slices.Contains([]Kind{Turn, EarlierQueue, NoWorker, NoHandler}, r.Kind)
}
