package wpdb

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Counts returns the jobs of each queue by status: of the scope's queues, or else of all that have any or are paused.
// It is of no use outside this module.
func (db *DB) Counts(ctx context.Context, scope rows.Scope) ([]rows.Counts, error) {
	if len(scope.Queues) == 0 {
		return db.countWhere(ctx, `TRUE`)
	}
	chosen := make([]rows.Counts, len(scope.Queues))
	for i, queue := range scope.Queues {
		counts, err := db.countWhere(ctx, `queue = ?`, queue, queue)
		if err != nil {
			return nil, err
		}
		if chosen[i].Queue = queue; len(counts) > 0 {
			chosen[i] = counts[0]
		}
	}
	return chosen, nil
}

// countWhere applies the condition twice, so it needs each argument twice.
func (db *DB) countWhere(ctx context.Context, condition string, args ...any) (counts []rows.Counts, err error) {
	err = db.pool.SelectContext(ctx, &counts, `SELECT queue, MAX(status = 'paused') AS paused,
			SUM(n * (status = 'pending')) AS pending, SUM(n * (status = 'processing')) AS processing,
			SUM(n * (status = 'completed')) AS completed, SUM(n * (status = 'failed')) AS failed,
			SUM(n * (status = 'buried')) AS buried
		FROM (SELECT queue, status, COUNT(*) AS n FROM `+db.table("jobs")+` WHERE `+condition+` GROUP BY queue, status
			UNION ALL SELECT queue, 'paused', 0 FROM `+db.table("queue_states")+` WHERE paused AND `+condition+`) counted
		GROUP BY queue ORDER BY queue`, args...)
	return counts, wrap(err, "count the jobs")
}

// CountDue returns the pending jobs of the store's queues that have reached their time, by queue and handler.
func (s *Store) CountDue(ctx context.Context) (due []rows.Due, err error) {
	for _, queue := range s.queues {
		var counts []rows.Due
		// The checksum keeps apart names that differ in case, at half the cost of grouping by their bytes.
		err := s.db.pool.SelectContext(ctx, &counts, `SELECT handler, COUNT(*) AS jobs, MIN(id) AS first FROM `+s.db.table("jobs")+`
			WHERE queue = ? AND status = 'pending' AND available_at <= UTC_TIMESTAMP()
				AND NOT EXISTS (SELECT 1 FROM `+s.db.table("queue_states")+` WHERE queue = ? AND paused)
			GROUP BY handler, CRC32(handler)`, queue, queue)
		if err != nil {
			return nil, fmt.Errorf("count the due jobs: %w", err)
		}
		due = append(due, counts...)
	}
	return due, nil
}

// Ahead returns the oldest due jobs that come before a job in its queue, at its priority.
func (s *Store) Ahead(ctx context.Context, job rows.Job, most int) (ids []int64, err error) {
	err = s.db.pool.SelectContext(ctx, &ids, `SELECT id FROM `+s.db.table("jobs")+` FORCE INDEX (idx_queue_claim)
		WHERE queue = ? AND status = 'pending' AND priority = ? AND id < ? AND available_at <= UTC_TIMESTAMP() ORDER BY id LIMIT ?`,
		job.Queue, job.Priority, job.ID, most)
	return ids, wrap(err, "read the jobs ahead of job %d", job.ID)
}

// CountPending returns how many jobs are pending in all queues, by handler.
func (s *Store) CountPending(ctx context.Context) (map[string]int64, error) {
	pending := map[string]int64{}
	query := `SELECT handler, COUNT(*) FROM ` + s.db.table("jobs") + ` WHERE status = 'pending' GROUP BY handler`
	err := s.each(ctx, query, nil, func(row *sql.Rows) error {
		var handler string
		var jobs int64
		err := row.Scan(&handler, &jobs)
		pending[handler] = jobs
		return err
	})
	return pending, wrap(err, "count the pending jobs")
}
