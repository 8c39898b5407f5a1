package wpdb

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Bury buries a job by hand. One that is buried already keeps its error.
func (s *Store) Bury(ctx context.Context, id int64, message string) (rows.Withdrawal, error) {
	result, err := s.withdraw(ctx, id, `UPDATE `+s.db.table("jobs")+` SET status = 'buried', failed_at = NOW(), error_message = ?
		WHERE id = ? AND status <> 'buried'`, message, id)
	return result, wrap(err, "bury job %d", id)
}

// Delete deletes a job. Its log rows stay, since rate limits count them.
func (s *Store) Delete(ctx context.Context, id int64) (rows.Withdrawal, error) {
	result, err := s.withdraw(ctx, id, `DELETE FROM `+s.db.table("jobs")+` WHERE id = ?`, id)
	return result, wrap(err, "delete job %d", id)
}

// withdraw runs a statement that ends a job, and counts the job as failed in its batch if nobody else will count it.
// It locks in the order of a worker's write: the job, then the batch. A claim is left for its worker to end,
// since that is what keeps a job that is buried and retried at once from running twice at the same time.
func (s *Store) withdraw(ctx context.Context, id int64, statement string, args ...any) (result rows.Withdrawal, err error) {
	tx, err := s.db.begin(ctx)
	if err != nil {
		return result, err
	}
	defer tx.end()
	var found []*rows.Job
	if err := tx.SelectContext(ctx, &found, `SELECT `+jobColumns+` FROM `+s.db.table("jobs")+` WHERE id = ? FOR UPDATE`, id); err != nil || len(found) == 0 {
		return result, err
	}
	running, err := s.within(tx).runningJobs(ctx, []int64{id}, ``)
	if err != nil {
		return result, err
	}
	job := found[0]
	result = rows.Withdrawal{Job: job, Ours: running[id].token != 0}
	if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
		return result, err
	}
	if job.Status != "buried" {
		burial := &rows.Entry{Event: rows.Buried, Applied: true, Job: &attempt.Job{ID: id}}
		burial.Failure.Class = `QueuetyWorker\BuriedByHand`
		// This finds nothing to store if the job was deleted.
		if err := s.storeBurials(ctx, tx, &rows.Write{Entries: []*rows.Entry{burial}}); err != nil {
			return result, err
		}
	}

	// The plugin's worker counts a job that it is running, whatever has become of the row.
	if job.Status == "pending" || job.Status == "failed" || result.Ours {
		if err := s.countAsFailed(ctx, tx, job); err != nil {
			return result, err
		}
	}
	return result, tx.commit(ctx)
}

func (s *Store) countAsFailed(ctx context.Context, tx *transaction, job *rows.Job) error {
	entries := []*rows.Entry{{Event: rows.Buried, Job: &attempt.Job{ID: job.ID, BatchID: job.BatchID, Attempt: job.Attempts + 1}}}
	if err := s.countInBatches(ctx, tx, entries, map[int64]runningJob{job.ID: {completedBefore: job.CompletedAt != nil}}); err != nil {
		return err
	}
	return s.insertCallbacks(ctx, tx, entries, 0)
}
