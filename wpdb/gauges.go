package wpdb

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

const (
	// mostGauged and oldestGauged bound the index entries and the rows that a reading costs, whatever the backlog.
	mostGauged   = 100_000
	oldestGauged = 1000
)

// QueueGauges reads the store's queues one after the other, so it needs one connection.
func (s *Store) QueueGauges(ctx context.Context) ([]rows.QueueGauges, error) {
	jobs := s.db.table("jobs")
	inQueue := ` FROM ` + jobs + ` FORCE INDEX (idx_queue_status_available) WHERE queue = ?`
	due := inQueue + ` AND status = 'pending' AND available_at <= UTC_TIMESTAMP()`
	// If all of the oldest wait for other jobs, no job behind them is older than the last.
	query := `SELECT (SELECT COUNT(*) FROM ` + s.db.table("queue_states") + ` WHERE queue = ? AND paused),
			(SELECT COUNT(*) FROM (SELECT 1` + due + ` LIMIT ?) due),
			(SELECT COUNT(*) FROM (SELECT 1` + inQueue + ` AND status = 'buried' LIMIT ?) buried),
			IFNULL(TIMESTAMPDIFF(SECOND, IFNULL(
				MIN(IF(job.depends_on IS NULL OR parent.status = 'completed', job.available_at, NULL)),
				IF(COUNT(*) = ?, MAX(job.available_at), NULL)), UTC_TIMESTAMP()), 0)
		FROM (SELECT available_at, depends_on` + due + ` ORDER BY available_at LIMIT ?) job
			LEFT JOIN ` + jobs + ` parent ON parent.id = job.depends_on`

	var all []rows.QueueGauges
	for _, queue := range s.queues {
		gauges := rows.QueueGauges{Queue: queue}
		var seconds int64
		err := s.db.pool.QueryRowContext(ctx, query, queue, queue, mostGauged, queue, mostGauged, oldestGauged, queue, oldestGauged).
			Scan(&gauges.Paused, &gauges.Due, &gauges.Buried, &seconds)
		if err != nil {
			return nil, fmt.Errorf("measure the queue %s: %w", queue, err)
		}
		gauges.OldestDue = time.Duration(seconds) * time.Second
		all = append(all, gauges)
	}
	return all, nil
}

// Reach checks that the database answers, on the heartbeat's connection.
func (s *Store) Reach(ctx context.Context) error {
	return s.db.lifeline.PingContext(ctx)
}
