package queue

import (
	"cmp"
	"context"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// dueEngineTasks returns the plugin's periodic tasks that have something to do.
func (s *Store) dueEngineTasks(ctx context.Context) ([]attempt.UpkeepTask, error) {
	var due []attempt.UpkeepTask
	err := s.DB.Pool().SelectContext(ctx, &due, `(SELECT ? FROM `+DueSchedules(s.DB)+` LIMIT 1) UNION ALL (SELECT ? FROM `+DueDeadlines(s.DB)+` LIMIT 1)`,
		string(attempt.TickSchedules), string(attempt.CheckDeadlines))
	return due, database.Wrap(err, "look for due schedules and deadlines")
}

// DueSchedules gives a schedule whose expression does not advance, and so is always due, the plugin's one run a minute.
func DueSchedules(db database.Reader) string {
	return db.Table("schedules") + ` WHERE enabled = 1 AND next_run <= UTC_TIMESTAMP()
		AND (last_run IS NULL OR last_run <> next_run OR last_run <= UTC_TIMESTAMP() - INTERVAL 1 MINUTE)`
}

// DueDeadlines is the table and the condition of the workflows that have run out of time.
func DueDeadlines(db database.Reader) string {
	return db.Table("workflows") + ` WHERE status = 'running' AND deadline_at <= UTC_TIMESTAMP()`
}

// Prune removes the rows of the worker's own tables that have served their purpose.
func (s *Store) Prune(ctx context.Context) error {
	if err := cmp.Or(admission.Prune(ctx, s.DB), fleet.PruneGoHandlers(ctx, s.DB), s.pruneBurials(ctx)); err != nil {
		return err
	}

	// The count of a job's crashes is left behind if one of the plugin's workers, or a person, ends the job.
	var ended []int64
	err := s.DB.Pool().SelectContext(ctx, &ended, `SELECT claim.job_id FROM `+s.DB.Table("worker_claims")+` claim
		LEFT JOIN `+s.DB.Table("jobs")+` job ON `+schema.SameJob+` AND job.status IN ('pending', 'processing')
		WHERE claim.worker_id = 0 AND job.id IS NULL LIMIT ?`, database.LongestList)
	// One by one, since a DELETE with a list may scan this small table and lock the claims of running jobs.
	for i := 0; err == nil && i < len(ended); i++ {
		_, err = s.DB.Pool().ExecContext(ctx, `DELETE FROM `+s.DB.Table("worker_claims")+` WHERE job_id = ? AND worker_id = 0`, ended[i])
	}
	return database.Wrap(err, "prune %s", s.DB.TableName("worker_claims"))
}
