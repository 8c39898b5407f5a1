package admin

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/queue"
)

// Withdrawal is what came of burying or deleting a job by hand.
type Withdrawal struct {
	// Job is the row as it was, or nil if there is none.
	Job *Job
	// Ours reports that one of our workers had claimed it.
	Ours bool
}

// Bury buries a job by hand. One that is buried already keeps its error.
func Bury(ctx context.Context, db *database.DB, id int64, message string) (Withdrawal, error) {
	result, err := withdraw(ctx, db, id, `UPDATE `+db.Table("jobs")+` SET status = 'buried', failed_at = NOW(), error_message = ?
		WHERE id = ? AND status <> 'buried'`, message, id)
	return result, database.Wrap(err, "bury job %d", id)
}

// Delete deletes a job. Its log rows stay, since rate limits count them.
func Delete(ctx context.Context, db *database.DB, id int64) (Withdrawal, error) {
	result, err := withdraw(ctx, db, id, `DELETE FROM `+db.Table("jobs")+` WHERE id = ?`, id)
	return result, database.Wrap(err, "delete job %d", id)
}

// withdraw runs a statement that ends a job, and counts the job as failed in its batch if nobody else will count it.
// It locks in the order of a worker's write: the job, then the batch. A claim is left for its worker to end,
// since that is what keeps a job that is buried and retried at once from running twice at the same time.
func withdraw(ctx context.Context, db *database.DB, id int64, statement string, args ...any) (result Withdrawal, err error) {
	tx, err := db.Begin(ctx)
	if err != nil {
		return result, err
	}
	defer tx.End()
	var found []*Job
	if err := tx.SelectContext(ctx, &found, `SELECT `+jobColumns+` FROM `+db.Table("jobs")+` WHERE id = ? FOR UPDATE`, id); err != nil || len(found) == 0 {
		return result, err
	}
	result.Job = found[0]
	if result.Ours, err = queue.IsClaimedByUs(ctx, tx, id); err != nil {
		return result, err
	}
	job := result.Job
	if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
		return result, err
	}
	if job.Status != "buried" {
		if err := queue.NoteBurialByHand(ctx, tx, id); err != nil {
			return result, err
		}
	}

	// The plugin's worker counts a job that it is running, whatever has become of the row.
	if job.Status == "pending" || job.Status == "failed" || result.Ours {
		member := &attempt.Job{ID: job.ID, BatchID: job.BatchID, Attempt: job.Attempts + 1}
		if err := queue.CountAsFailed(ctx, tx, member, job.CompletedAt != nil); err != nil {
			return result, err
		}
	}
	return result, tx.Commit(ctx)
}
