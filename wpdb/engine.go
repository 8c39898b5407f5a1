package wpdb

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// DueEngineTasks returns the plugin's periodic tasks that have something to do.
func (s *Store) DueEngineTasks(ctx context.Context) ([]attempt.UpkeepTask, error) {
	var due []attempt.UpkeepTask
	// A schedule whose expression does not advance is always due. It gets the plugin's one run a minute.
	err := s.db.pool.SelectContext(ctx, &due, `
		(SELECT ? FROM `+s.db.table("schedules")+` WHERE enabled = 1 AND next_run <= UTC_TIMESTAMP()
			AND (last_run IS NULL OR last_run <> next_run OR last_run <= UTC_TIMESTAMP() - INTERVAL 1 MINUTE) LIMIT 1)
		UNION ALL (SELECT ? FROM `+s.db.table("workflows")+` WHERE status = 'running' AND deadline_at <= UTC_TIMESTAMP() LIMIT 1)`,
		string(attempt.TickSchedules), string(attempt.CheckDeadlines))
	return due, wrap(err, "look for due schedules and deadlines")
}

// Alone runs do, unless another worker is running the same task.
func (s *Store) Alone(ctx context.Context, task attempt.UpkeepTask, do func() error) error {
	claim, err := s.BeginClaim(ctx)
	if err != nil {
		return err
	}
	defer claim.Close()
	if locked, err := claim.tryLock(ctx, string(task)); !locked {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- do() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(silenceLimit / 4):
			_, _ = claim.tx.ExecContext(ctx, `DO 1`) // or the server would end the transaction, and free the lock
		}
	}
}
