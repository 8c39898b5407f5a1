package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/queue"
)

// revival is what the plugin's retry writes. It keeps the attempts, so a job that had spent them gets one more.
const revival = queue.RestoreHash + `status = 'pending', reserved_at = NULL, available_at = UTC_TIMESTAMP(), error_message = NULL`

// Retry makes a job pending and due, if it has one of the given statuses. It returns the status that the job had,
// or "" if there is no such job. A job that is "processing" could run twice at once, so no caller should name that.
func Retry(ctx context.Context, db *database.DB, id int64, from ...string) (was string, err error) {
	err = db.Transact(ctx, func(tx *database.Tx) error {
		var found []string
		err := tx.SelectContext(ctx, &found, `SELECT status FROM `+db.Table("jobs")+` WHERE id = ? FOR UPDATE`, id)
		if was = cmp.Or(found...); slices.Contains(from, was) && err == nil {
			_, err = tx.ExecContext(ctx, `UPDATE `+db.Table("jobs")+` SET `+revival+` WHERE id = ?`, id)
		}
		return err
	})
	return was, database.Wrap(err, "retry job %d", id)
}

// Selection is the buried jobs that somebody has counted, and may then retry.
type Selection struct {
	IDs []int64
	// LastFailure is the latest [Job.Time] among them. One that has a later time has been retried since, and has failed anew.
	LastFailure time.Time
}

// Add leaves out a job that cannot be retried.
func (s *Selection) Add(job Job) {
	if job.WhyNoRetry() != "" {
		return
	}
	if s.IDs = append(s.IDs, job.ID); job.Time().After(s.LastFailure) {
		s.LastFailure = job.Time()
	}
}

// RetryBuried retries those of the jobs that are still as they were counted, in steps that keep no worker waiting.
// It returns how many, also after an error.
func RetryBuried(ctx context.Context, db *database.DB, counted Selection) (retried int64, err error) {
	// The oldest are due first.
	for step := range slices.Chunk(slices.Sorted(slices.Values(counted.IDs)), database.LongestList) {
		var count int64
		err := db.Transact(ctx, func(tx *database.Tx) error {
			var steps []Job
			table, among := db.Table("jobs")+` FORCE INDEX (PRIMARY)`, ` WHERE id IN `+database.IDList(step)+` AND status = 'buried'`
			if err := tx.SelectContext(ctx, &steps, `SELECT `+shownColumns(db)+` FROM `+table+among+` AND workflow_id IS NOT NULL`); err != nil {
				return err
			}
			stranded := []int64{0}
			for _, job := range steps {
				if job.WhyNoRetry() != "" {
					stranded = append(stranded, job.ID)
				}
			}
			var err error
			count, err = database.Affected(tx.ExecContext(ctx, `UPDATE `+table+` SET `+revival+among+`
				AND id NOT IN `+database.IDList(stranded)+` AND `+jobTime+` <= ?`, counted.LastFailure.Format(time.DateTime)))
			return err
		})
		if err != nil {
			return retried, database.Wrap(err, "retry the buried jobs, after %d of %d", retried, len(counted.IDs))
		}
		retried += count
	}
	return retried, nil
}
