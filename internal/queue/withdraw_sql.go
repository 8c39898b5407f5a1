package queue

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// These are the steps that burying or deleting a job by hand shares with a worker's write. The caller has locked the job.

// IsClaimedByUs reports whether one of our workers is running a job.
func IsClaimedByUs(ctx context.Context, tx *database.Tx, id int64) (bool, error) {
	running, err := runningJobs(ctx, tx, []int64{id}, ``)
	return running[id].token != 0, err
}

// NoteBurialByHand stores a burial for the site's listeners. It finds nothing to store if the job was deleted.
func NoteBurialByHand(ctx context.Context, tx *database.Tx, id int64) error {
	burial := &rows.Entry{Event: rows.Buried, Applied: true, Job: &attempt.Job{ID: id}}
	burial.Failure.Class = `QueuetyWorker\BuriedByHand`
	return storeBurials(ctx, tx, &rows.Write{Entries: []*rows.Entry{burial}})
}

// CountAsFailed counts a job in its batch, if it has one, and stores the callbacks that this makes due.
func CountAsFailed(ctx context.Context, tx *database.Tx, job *attempt.Job, completedBefore bool) error {
	entries := []*rows.Entry{{Event: rows.Buried, Job: job}}
	if err := countInBatches(ctx, tx, entries, map[int64]runningJob{job.ID: {completedBefore: completedBefore}}); err != nil {
		return err
	}
	return insertCallbacks(ctx, tx, entries, 0)
}
