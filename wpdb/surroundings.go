package wpdb

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// mostAhead is how many of the jobs before a job are looked at.
const mostAhead = 10000

// Surroundings reads what a pending job's turn depends on.
func (s *Store) Surroundings(ctx context.Context, job rows.Job) (around rows.Surroundings, err error) {
	ahead := func(condition string) string {
		return `(SELECT available_at FROM ` + s.db.table("jobs") + ` FORCE INDEX (idx_queue_claim)
			WHERE queue = ? AND status = 'pending' AND ` + condition + ` LIMIT ?)`
	}
	err = s.db.pool.GetContext(ctx, &around, `SELECT
			(SELECT COUNT(*) > 0 FROM `+s.db.table("queue_states")+` WHERE queue = ? AND paused) AS paused,
			IFNULL((SELECT status FROM `+s.db.table("workflows")+` WHERE id = ?), '') AS workflow_status,
			(SELECT COUNT(cancelled_at) > 0 FROM `+s.db.table("batches")+` WHERE id = ?) AS batch_cancelled,
			IFNULL(SUM(available_at <= UTC_TIMESTAMP()), 0) AS ahead, COUNT(*) >= ? AS more_ahead
		FROM (`+ahead(`priority > ?`)+` UNION ALL `+ahead(`priority = ? AND id < ?`)+`) earlier`,
		job.Queue, nullable(job.WorkflowID), nullable(job.BatchID), mostAhead,
		job.Queue, job.Priority, mostAhead, job.Queue, job.Priority, job.ID, mostAhead)
	return around, wrap(err, "read what job %d waits for", job.ID)
}
