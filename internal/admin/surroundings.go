package admin

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// Surroundings are the facts outside a pending job's row that decide whether it can be claimed.
type Surroundings struct {
	Paused bool
	// WorkflowStatus is empty if the job has no workflow, or that is gone.
	WorkflowStatus string `db:"workflow_status"`
	BatchCancelled bool   `db:"batch_cancelled"`
	// Ahead counts the due jobs before it in its queue. MoreAhead reports that the count was cut short.
	Ahead     int
	MoreAhead bool `db:"more_ahead"`
}

// mostAhead is how many of the jobs before a job are looked at.
const mostAhead = 10000

// ReadSurroundings reads what a pending job's turn depends on.
func ReadSurroundings(ctx context.Context, db *database.DB, job Job) (around Surroundings, err error) {
	ahead := func(condition string) string {
		return `(SELECT available_at FROM ` + db.Table("jobs") + ` FORCE INDEX (idx_queue_claim)
			WHERE queue = ? AND status = 'pending' AND ` + condition + ` LIMIT ?)`
	}
	err = db.Pool().GetContext(ctx, &around, `SELECT
			(SELECT COUNT(*) > 0 FROM `+db.Table("queue_states")+` WHERE queue = ? AND paused) AS paused,
			IFNULL((SELECT status FROM `+db.Table("workflows")+` WHERE id = ?), '') AS workflow_status,
			(SELECT COUNT(cancelled_at) > 0 FROM `+db.Table("batches")+` WHERE id = ?) AS batch_cancelled,
			IFNULL(SUM(available_at <= UTC_TIMESTAMP()), 0) AS ahead, COUNT(*) >= ? AS more_ahead
		FROM (`+ahead(`priority > ?`)+` UNION ALL `+ahead(`priority = ? AND id < ?`)+`) earlier`,
		job.Queue, job.WorkflowID, job.BatchID, mostAhead,
		job.Queue, job.Priority, mostAhead, job.Queue, job.Priority, job.ID, mostAhead)
	return around, database.Wrap(err, "read what job %d waits for", job.ID)
}
