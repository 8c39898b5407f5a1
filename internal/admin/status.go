package admin

import (
	"context"
	"database/sql"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Counts are the jobs of one queue, by status.
type Counts struct {
	Queue      string
	Paused     bool
	Pending    int64
	Processing int64
	Completed  int64
	Failed     int64
	Buried     int64
}

// HasSeenHandler reports whether any job, schedule or Go worker has that handler, in any letter case.
func HasSeenHandler(ctx context.Context, db *database.DB, name string) (seen bool, err error) {
	goHandlers, err := fleet.GoHandlers(ctx, db)
	if database.ErrorNumber(err) == database.CodeNoTable {
		err = nil
	}
	for known := range goHandlers {
		seen = seen || rows.Fold(known) == rows.Fold(name)
	}
	for _, table := range []string{"jobs", "schedules"} {
		if !seen && err == nil {
			err = db.Pool().GetContext(ctx, &seen, `SELECT (SELECT 1 FROM `+db.Table(table)+` WHERE handler = ? LIMIT 1) IS NOT NULL`, name)
		}
	}
	if database.ErrorNumber(err) == database.CodeNoTable {
		return seen, nil
	}
	return seen, database.Wrap(err, "look for the handler %s", name)
}

// CountJobs returns the jobs of each queue by status: of the scope's queues, or else of all that have any or are paused.
func CountJobs(ctx context.Context, db *database.DB, queues []string) ([]Counts, error) {
	if len(queues) == 0 {
		return countWhere(ctx, db, `TRUE`)
	}
	chosen := make([]Counts, len(queues))
	for i, queue := range queues {
		counts, err := countWhere(ctx, db, `queue = ?`, queue, queue)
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
func countWhere(ctx context.Context, db *database.DB, condition string, args ...any) (counts []Counts, err error) {
	err = db.Pool().SelectContext(ctx, &counts, `SELECT queue, MAX(status = 'paused') AS paused,
			SUM(n * (status = 'pending')) AS pending, SUM(n * (status = 'processing')) AS processing,
			SUM(n * (status = 'completed')) AS completed, SUM(n * (status = 'failed')) AS failed,
			SUM(n * (status = 'buried')) AS buried
		FROM (SELECT queue, status, COUNT(*) AS n FROM `+db.Table("jobs")+` WHERE `+condition+` GROUP BY queue, status
			UNION ALL SELECT queue, 'paused', 0 FROM `+db.Table("queue_states")+` WHERE paused AND `+condition+`) counted
		GROUP BY queue ORDER BY queue`, args...)
	return counts, database.Wrap(err, "count the jobs")
}

// isAhead picks the due jobs that come before a job in its queue. It takes the queue, the priority twice, and the id.
const isAhead = `queue = ? AND status = 'pending' AND (priority > ? OR (priority = ? AND id < ?)) AND available_at <= UTC_TIMESTAMP()`

// Ahead returns some of the due jobs that come before a job in its queue, those of its own priority first.
func Ahead(ctx context.Context, db *database.DB, job Job, most int) (ids []int64, err error) {
	err = db.Pool().SelectContext(ctx, &ids, `SELECT id FROM `+db.Table("jobs")+` FORCE INDEX (idx_queue_claim)
		WHERE `+isAhead+` ORDER BY priority, id LIMIT ?`, job.Queue, job.Priority, job.Priority, job.ID, most)
	return ids, database.Wrap(err, "read the jobs ahead of job %d", job.ID)
}

// CountAheadOfHandler counts those that have its handler, no further than most.
func CountAheadOfHandler(ctx context.Context, db *database.DB, job Job, most int) (ahead int, err error) {
	err = db.Pool().GetContext(ctx, &ahead, `SELECT COUNT(*) FROM (SELECT 1 FROM `+db.Table("jobs")+` FORCE INDEX (idx_handler_status, idx_queue_claim)
		WHERE handler = ? AND `+isAhead+` LIMIT ?) counted`, job.Handler, job.Queue, job.Priority, job.Priority, job.ID, most)
	return ahead, database.Wrap(err, "count the jobs ahead of job %d", job.ID)
}

// FirstDue takes the oldest due jobs of each handler, and returns them in the order in which they would run. It leaves out paused queues.
func FirstDue(ctx context.Context, db *database.DB, handlers []string, most int) (ids []int64, err error) {
	if len(handlers) == 0 {
		return nil, nil
	}
	branch := `(SELECT id, priority FROM ` + db.Table("jobs") + ` FORCE INDEX (idx_handler_status) WHERE handler = ? AND status = 'pending'
		AND available_at <= UTC_TIMESTAMP() AND queue NOT IN (SELECT queue FROM ` + db.Table("queue_states") + ` WHERE paused) ORDER BY id LIMIT ?)`
	var args []any
	for _, handler := range handlers {
		args = append(args, handler, most)
	}
	err = db.Pool().SelectContext(ctx, &ids, `SELECT id FROM (`+branch+strings.Repeat(` UNION ALL `+branch, len(handlers)-1)+`) due
		ORDER BY priority DESC, id LIMIT ?`, append(args, most)...)
	return ids, database.Wrap(err, "read the first due jobs")
}

// CountPending returns how many jobs are pending in all queues, by handler.
func CountPending(ctx context.Context, db *database.DB) (map[string]int64, error) {
	pending := map[string]int64{}
	query := `SELECT handler, COUNT(*) FROM ` + db.Table("jobs") + ` WHERE status = 'pending' GROUP BY handler`
	err := db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var handler string
		var jobs int64
		err := row.Scan(&handler, &jobs)
		pending[handler] = jobs
		return err
	})
	return pending, database.Wrap(err, "count the pending jobs")
}
