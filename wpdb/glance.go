package wpdb

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// ReadClock returns the database's time.
func (s *Store) ReadClock(ctx context.Context) (clock rows.Clock, err error) {
	var minutes int64
	err = s.db.pool.QueryRowContext(ctx, `SELECT UNIX_TIMESTAMP(), TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW())`).Scan(&clock.Now, &minutes)
	if err != nil {
		return clock, fmt.Errorf("read the database's clock: %w", err)
	}
	clock.Offset = time.Duration(minutes) * time.Minute
	return clock, nil
}

// GlanceAtQueues returns the first queues, by name, of those that have jobs, are paused or are worked by this store.
// Unlike Counts it reads no completed job, and no more than mostJobs of any kind.
func (s *Store) GlanceAtQueues(ctx context.Context, mostQueues int, mostJobs int64) ([]rows.QueueGlance, error) {
	// The server skips from each name to the next in the index.
	query := `(SELECT DISTINCT queue FROM ` + s.db.table("jobs") + ` FORCE INDEX (idx_queue_claim) ORDER BY queue LIMIT ?)
		UNION (SELECT queue FROM ` + s.db.table("queue_states") + ` WHERE paused)`
	args := []any{mostQueues}
	for _, queue := range s.queues {
		query, args = query+` UNION (SELECT ?)`, append(args, queue)
	}
	var names []string
	if err := s.db.pool.SelectContext(ctx, &names, query+` ORDER BY queue LIMIT ?`, append(args, mostQueues)...); err != nil {
		return nil, fmt.Errorf("list the queues: %w", err)
	}
	queues := make([]rows.QueueGlance, len(names))
	for i, name := range names {
		var err error
		if queues[i], err = s.glanceAtQueue(ctx, name, mostJobs); err != nil {
			return nil, fmt.Errorf("count the jobs of the queue %s: %w", name, err)
		}
	}
	return queues, nil
}

func (s *Store) glanceAtQueue(ctx context.Context, name string, most int64) (rows.QueueGlance, error) {
	const due = `status = 'pending' AND available_at <= UTC_TIMESTAMP()`
	from := ` FROM ` + s.db.table("jobs") + ` FORCE INDEX (idx_queue_status_available) WHERE queue = ? AND `
	query := `SELECT EXISTS (SELECT 1 FROM ` + s.db.table("queue_states") + ` WHERE queue = ? AND paused),
		IFNULL((SELECT ` + dueSince + from + due + ` ORDER BY available_at LIMIT 1), 0)`
	args := []any{name, name}
	for _, kind := range []string{due, `status = 'pending' AND available_at > UTC_TIMESTAMP()`, `status = 'processing'`, `status = 'buried'`} {
		query, args = query+`, (SELECT COUNT(*) FROM (SELECT 1`+from+kind+` LIMIT ?) counted)`, append(args, name, most)
	}
	q := rows.QueueGlance{Queue: name}
	err := s.db.pool.QueryRowContext(ctx, query, args...).Scan(&q.Paused, &q.OldestDue, &q.Due, &q.Delayed, &q.Running, &q.Buried)
	return q, err
}

// dueSince is a job's available_at, which is UTC, in Unix seconds.
const dueSince = `TIMESTAMPDIFF(SECOND, '1970-01-01', available_at)`

// GlanceAtHandler counts a handler's pending jobs, no further than most.
func (s *Store) GlanceAtHandler(ctx context.Context, handler string, most int64) (pending int64, err error) {
	err = s.db.pool.GetContext(ctx, &pending, `SELECT COUNT(*) FROM (SELECT 1 FROM `+s.db.table("jobs")+` FORCE INDEX (idx_handler_status)
		WHERE handler = ? AND status = 'pending' LIMIT ?) counted`, handler, most)
	if err != nil {
		return 0, fmt.Errorf("count the pending jobs of %s: %w", handler, err)
	}
	return pending, nil
}

// GlanceAtPayload returns the first characters of a job's payload.
func (s *Store) GlanceAtPayload(ctx context.Context, id, characters int64) (start string, err error) {
	err = s.db.pool.GetContext(ctx, &start, `SELECT IFNULL((SELECT LEFT(payload, ?) FROM `+s.db.table("jobs")+` WHERE id = ?), '')`, characters, id)
	if err != nil {
		return "", fmt.Errorf("read the payload of job %d: %w", id, err)
	}
	return start, nil
}
