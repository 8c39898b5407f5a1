package wpdb

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// DueEngineTasks returns the plugin's periodic tasks that have something to do.
func (s *Store) DueEngineTasks(ctx context.Context) ([]attempt.UpkeepTask, error) {
	var due []attempt.UpkeepTask
	err := s.db.pool.SelectContext(ctx, &due, `(SELECT ? FROM `+s.db.dueSchedules()+` LIMIT 1) UNION ALL (SELECT ? FROM `+s.db.dueDeadlines()+` LIMIT 1)`,
		string(attempt.TickSchedules), string(attempt.CheckDeadlines))
	return due, wrap(err, "look for due schedules and deadlines")
}

// dueSchedules gives a schedule whose expression does not advance, and so is always due, the plugin's one run a minute.
func (db *DB) dueSchedules() string {
	return db.table("schedules") + ` WHERE enabled = 1 AND next_run <= UTC_TIMESTAMP()
		AND (last_run IS NULL OR last_run <> next_run OR last_run <= UTC_TIMESTAMP() - INTERVAL 1 MINUTE)`
}

func (db *DB) dueDeadlines() string {
	return db.table("workflows") + ` WHERE status = 'running' AND deadline_at <= UTC_TIMESTAMP()`
}

// Alone runs do, unless another worker is running the same task.
func (s *Store) Alone(ctx context.Context, task attempt.UpkeepTask, do func() error) error {
	// The sites of a network take turns, or their transactions could hold all the connections that they share.
	stored, _ := s.db.tasks.LoadOrStore(task, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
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
