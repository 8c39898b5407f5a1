package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// MostCounted is where the metrics and the dashboard stop counting jobs, so that their cost does not grow with the backlog.
const MostCounted = 100_000

// QueueGauges are a queue's unfinished jobs, each kind counted no further than was asked.
type QueueGauges struct {
	Queue                         string
	Paused                        bool
	Due, Delayed, Running, Buried int64
	// OldestDue is how long the first job that waits for no other has been due, and OldestDueAt
	// is since when, in Unix seconds. Both are 0 if there is no such job.
	OldestDue   time.Duration
	OldestDueAt int64
}

// oldestSample is how many of the oldest due jobs are read to find one that waits for no other job.
const oldestSample = 1000

// MeasureQueues measures the queues one after the other, so it needs one connection.
// Unlike Counts it reads no completed job, and no more than most jobs of any kind.
func MeasureQueues(ctx context.Context, db *database.DB, queues []string, most int64) ([]QueueGauges, error) {
	all := make([]QueueGauges, len(queues))
	for i, queue := range queues {
		var err error
		if all[i], err = gaugeQueue(ctx, db, queue, most); err != nil {
			return nil, fmt.Errorf("measure the queue %s: %w", queue, err)
		}
	}
	return all, nil
}

func gaugeQueue(ctx context.Context, db *database.DB, queue string, most int64) (QueueGauges, error) {
	const due = `status = 'pending' AND available_at <= UTC_TIMESTAMP()`
	jobs := db.Table("jobs")
	from := ` FROM ` + jobs + ` FORCE INDEX (idx_queue_status_available) WHERE queue = ? AND `
	// If the whole sample waits for other jobs, no job behind it is older than its last.
	query := `SELECT UNIX_TIMESTAMP(), EXISTS (SELECT 1 FROM ` + db.Table("queue_states") + ` WHERE queue = ? AND paused),
		(SELECT IFNULL(MIN(IF(job.depends_on IS NULL OR parent.status = 'completed', job.since, NULL)), IF(COUNT(*) = ?, MAX(job.since), NULL))
			FROM (SELECT ` + schema.DueSince + ` AS since, depends_on` + from + due + ` ORDER BY available_at LIMIT ?) job
			LEFT JOIN ` + jobs + ` parent ON parent.id = job.depends_on)`
	args := []any{queue, oldestSample, queue, oldestSample}
	for _, kind := range []string{due, `status = 'pending' AND available_at > UTC_TIMESTAMP()`, `status = 'processing'`, `status = 'buried'`} {
		query, args = query+`, (SELECT COUNT(*) FROM (SELECT 1`+from+kind+` LIMIT ?) counted)`, append(args, queue, most)
	}
	g := QueueGauges{Queue: queue}
	var now int64
	var since *int64
	err := db.Pool().QueryRowContext(ctx, query, args...).Scan(&now, &g.Paused, &since, &g.Due, &g.Delayed, &g.Running, &g.Buried)
	if since != nil {
		g.OldestDueAt, g.OldestDue = *since, time.Unix(now, 0).Sub(time.Unix(*since, 0))
	}
	return g, err
}

// QueueNames returns the first queues, by name, of those that have jobs, are paused or are among those worked.
func QueueNames(ctx context.Context, db *database.DB, worked []string, most int) (names []string, err error) {
	// The server skips from each name to the next in the index.
	query := `(SELECT DISTINCT queue FROM ` + db.Table("jobs") + ` FORCE INDEX (idx_queue_claim) ORDER BY queue LIMIT ?)
		UNION (SELECT queue FROM ` + db.Table("queue_states") + ` WHERE paused)`
	args := []any{most}
	for _, queue := range worked {
		query, args = query+` UNION (SELECT ?)`, append(args, queue)
	}
	err = db.Pool().SelectContext(ctx, &names, query+` ORDER BY queue LIMIT ?`, append(args, most)...)
	return names, database.Wrap(err, "list the queues")
}

// CountPendingOf counts a handler's pending jobs, no further than most.
func CountPendingOf(ctx context.Context, db *database.DB, handler string, most int64) (pending int64, err error) {
	err = db.Pool().GetContext(ctx, &pending, `SELECT COUNT(*) FROM (SELECT 1 FROM `+db.Table("jobs")+` FORCE INDEX (idx_handler_status)
		WHERE handler = ? AND status = 'pending' LIMIT ?) counted`, handler, most)
	return pending, database.Wrap(err, "count the pending jobs of %s", handler)
}
