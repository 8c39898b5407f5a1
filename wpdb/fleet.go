package wpdb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// isAlive is the condition that the worker with the given id has reported within the grace period.
func (db *DB) isAlive(workerID string) string {
	return fmt.Sprintf(`IFNULL((SELECT beat_at > UTC_TIMESTAMP(3) - INTERVAL %d SECOND FROM %s alive WHERE alive.id = %s), FALSE)`,
		policy.WholeSeconds(rows.Grace), db.table("worker_workers"), workerID)
}

// Beat reports that a worker is alive. It also returns whether the worker's row showed its last beats:
// after a restore it does not, and nor do those of the others.
func (s *Store) Beat(ctx context.Context, worker rows.Worker) (unbroken bool, err error) {
	unbroken, err = s.beat(ctx, worker)
	return unbroken, wrap(err, "report this worker alive")
}

func (s *Store) beat(ctx context.Context, worker rows.Worker) (unbroken bool, err error) {
	table := s.db.table("worker_workers")
	result, err := s.db.lifeline.ExecContext(ctx, `UPDATE `+table+` SET beat_at = UTC_TIMESTAMP(3)
		WHERE id = ? AND beat_at > UTC_TIMESTAMP(3) - INTERVAL ? SECOND`, worker.ID, policy.WholeSeconds(rows.Grace/2))
	if err != nil {
		return false, err
	}
	if updated, err := result.RowsAffected(); updated > 0 || err != nil {
		return true, err
	}
	_, err = s.db.lifeline.ExecContext(ctx, `INSERT INTO `+table+` (id, host, pid, queues, slots, started_at, beat_at)
		VALUES (?, ?, ?, ?, ?, UTC_TIMESTAMP(), UTC_TIMESTAMP(3)) ON DUPLICATE KEY UPDATE beat_at = UTC_TIMESTAMP(3)`,
		worker.ID, fitText(worker.Host, classBytes), worker.PID, fitText(strings.Join(s.queues, ","), textBytes), worker.Slots)
	return false, err
}

// DeadWorkers returns the workers that have been silent for the grace period, or hold claims without being known.
func (s *Store) DeadWorkers(ctx context.Context) ([]int64, error) {
	var ids []int64
	err := s.db.pool.SelectContext(ctx, &ids, `SELECT id FROM (SELECT id FROM `+s.db.table("worker_workers")+`
			UNION SELECT worker_id FROM `+s.db.table("worker_claims")+` WHERE worker_id <> 0) known
		WHERE NOT `+s.db.isAlive("known.id"))
	return ids, wrap(err, "look for dead workers")
}

// isStillDead locks a worker's row, so that it cannot report back while its jobs are being taken.
func (s *Store) isStillDead(ctx context.Context, tx *transaction, workerID int64) (bool, error) {
	var alive []bool
	err := tx.SelectContext(ctx, &alive, `SELECT beat_at > UTC_TIMESTAMP(3) - INTERVAL ? SECOND
		FROM `+s.db.table("worker_workers")+` WHERE id = ? FOR UPDATE`, policy.WholeSeconds(rows.Grace), workerID)
	return len(alive) == 0 || !alive[0], err
}

// Orphans returns the jobs that a worker has claimed, but for those that it is known to hold.
func (s *Store) Orphans(ctx context.Context, workerID int64, held []int64) ([]rows.Orphan, error) {
	query := `SELECT claim.job_id, claim.token, claim.attempt, claim.is_last, claim.retry_seconds, claim.returned, claim.owes_burial, claim.crashes,
			IFNULL(job.handler, ''), IFNULL(job.queue, ''), job.workflow_id, job.step_index, job.batch_id,
			(SELECT COUNT(*) > 0 FROM ` + s.db.table("logs") + ` log FORCE INDEX (idx_job) WHERE log.job_id = claim.job_id
				AND log.event = 'started' AND log.attempt = claim.attempt AND log.created_at >= claim.claimed_at)
		FROM ` + s.db.table("worker_claims") + ` claim LEFT JOIN ` + s.db.table("jobs") + ` job ON job.id = claim.job_id
		WHERE claim.worker_id = ? AND (claim.job_id IN ` + idList(held) + `) IS NOT TRUE ORDER BY claim.job_id`
	var orphans []rows.Orphan
	err := s.each(ctx, query, []any{workerID}, func(row *sql.Rows) error {
		job := &attempt.Job{}
		orphan := rows.Orphan{Job: job}
		var isLast bool
		var retrySeconds int64
		err := row.Scan(&job.ID, &job.Token, &job.Attempt, &isLast, &retrySeconds, &orphan.Returned, &orphan.OwesBurial, &orphan.Crashes,
			&job.Handler.Name, &job.Queue, &job.WorkflowID, &job.StepIndex, &job.BatchID, &orphan.Started)
		if job.RetryDelay = time.Duration(retrySeconds) * time.Second; !isLast {
			job.Settings.MaxAttempts = job.Attempt + 1
		}
		orphans = append(orphans, orphan)
		return err
	})
	return orphans, wrap(err, "read the claims of a worker")
}

// Leave removes a worker from the fleet, which frees the callbacks that it had reserved.
func (s *Store) Leave(ctx context.Context, workerID int64) error {
	return s.remove(ctx, workerID, `TRUE`)
}

// Dismiss is Leave for a dead worker. It does nothing to one that has reported back.
func (s *Store) Dismiss(ctx context.Context, workerID int64) error {
	return s.remove(ctx, workerID, fmt.Sprintf(`beat_at <= UTC_TIMESTAMP(3) - INTERVAL %d SECOND`, policy.WholeSeconds(rows.Grace)))
}

func (s *Store) remove(ctx context.Context, workerID int64, condition string) error {
	_, err := s.db.pool.ExecContext(ctx, `DELETE FROM `+s.db.table("worker_workers")+` WHERE id = ? AND `+condition, workerID)
	return wrap(err, "remove a worker from the fleet")
}
