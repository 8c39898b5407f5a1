package wpdb

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// oldestSample is how many of the oldest due jobs are read to find one that waits for no other job.
const oldestSample = 1000

// dueSince is a job's available_at, which is UTC, in Unix seconds.
const dueSince = `TIMESTAMPDIFF(SECOND, '1970-01-01', available_at)`

// QueueGauges measures the queues one after the other, so it needs one connection.
// Unlike Counts it reads no completed job, and no more than most jobs of any kind.
func (s *Store) QueueGauges(ctx context.Context, queues []string, most int64) ([]rows.QueueGauges, error) {
	all := make([]rows.QueueGauges, len(queues))
	for i, queue := range queues {
		var err error
		if all[i], err = s.gaugeQueue(ctx, queue, most); err != nil {
			return nil, fmt.Errorf("measure the queue %s: %w", queue, err)
		}
	}
	return all, nil
}

func (s *Store) gaugeQueue(ctx context.Context, queue string, most int64) (rows.QueueGauges, error) {
	const due = `status = 'pending' AND available_at <= UTC_TIMESTAMP()`
	jobs := s.db.table("jobs")
	from := ` FROM ` + jobs + ` FORCE INDEX (idx_queue_status_available) WHERE queue = ? AND `
	// If the whole sample waits for other jobs, no job behind it is older than its last.
	query := `SELECT UNIX_TIMESTAMP(), EXISTS (SELECT 1 FROM ` + s.db.table("queue_states") + ` WHERE queue = ? AND paused),
		(SELECT IFNULL(MIN(IF(job.depends_on IS NULL OR parent.status = 'completed', job.since, NULL)), IF(COUNT(*) = ?, MAX(job.since), NULL))
			FROM (SELECT ` + dueSince + ` AS since, depends_on` + from + due + ` ORDER BY available_at LIMIT ?) job
			LEFT JOIN ` + jobs + ` parent ON parent.id = job.depends_on)`
	args := []any{queue, oldestSample, queue, oldestSample}
	for _, kind := range []string{due, `status = 'pending' AND available_at > UTC_TIMESTAMP()`, `status = 'processing'`, `status = 'buried'`} {
		query, args = query+`, (SELECT COUNT(*) FROM (SELECT 1`+from+kind+` LIMIT ?) counted)`, append(args, queue, most)
	}
	g := rows.QueueGauges{Queue: queue}
	var now int64
	var since *int64
	err := s.db.pool.QueryRowContext(ctx, query, args...).Scan(&now, &g.Paused, &since, &g.Due, &g.Delayed, &g.Running, &g.Buried)
	if since != nil {
		g.OldestDueAt, g.OldestDue = *since, time.Unix(now, 0).Sub(time.Unix(*since, 0))
	}
	return g, err
}

// QueueNames returns the first queues, by name, of those that have jobs, are paused or are worked by this store.
func (s *Store) QueueNames(ctx context.Context, most int) (names []string, err error) {
	// The server skips from each name to the next in the index.
	query := `(SELECT DISTINCT queue FROM ` + s.db.table("jobs") + ` FORCE INDEX (idx_queue_claim) ORDER BY queue LIMIT ?)
		UNION (SELECT queue FROM ` + s.db.table("queue_states") + ` WHERE paused)`
	args := []any{most}
	for _, queue := range s.queues {
		query, args = query+` UNION (SELECT ?)`, append(args, queue)
	}
	if err := s.db.pool.SelectContext(ctx, &names, query+` ORDER BY queue LIMIT ?`, append(args, most)...); err != nil {
		return nil, fmt.Errorf("list the queues: %w", err)
	}
	return names, nil
}

// CountPendingOf counts a handler's pending jobs, no further than most.
func (s *Store) CountPendingOf(ctx context.Context, handler string, most int64) (pending int64, err error) {
	err = s.db.pool.GetContext(ctx, &pending, `SELECT COUNT(*) FROM (SELECT 1 FROM `+s.db.table("jobs")+` FORCE INDEX (idx_handler_status)
		WHERE handler = ? AND status = 'pending' LIMIT ?) counted`, handler, most)
	return pending, wrap(err, "count the pending jobs of %s", handler)
}

// PayloadStart returns the first characters of a job's payload.
func (s *Store) PayloadStart(ctx context.Context, id, characters int64) (start string, err error) {
	err = s.db.pool.GetContext(ctx, &start, `SELECT IFNULL((SELECT LEFT(payload, ?) FROM `+s.db.table("jobs")+` WHERE id = ?), '')`, characters, id)
	if err != nil {
		return "", fmt.Errorf("read the payload of job %d: %w", id, err)
	}
	return start, nil
}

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
