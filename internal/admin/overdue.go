package admin

import (
	"context"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
)

// overdueSample is how many handlers are asked for their overdue jobs, and how many jobs of each, and of each queue, are read.
const overdueSample = 1000

// FirstOverdue returns, by id, for each handler and queue the first job that has been due for that long, and depends on no unfinished one.
// It reads the first jobs of each handler, which another's backlog cannot hide, and the oldest of each queue, which delayed ones cannot.
func FirstOverdue(ctx context.Context, db *database.DB, queues []string, age time.Duration) (ids []int64, err error) {
	jobs, seconds := db.Table("jobs"), int64(age.Seconds())
	var handlers []string
	err = db.Pool().SelectContext(ctx, &handlers, `SELECT handler FROM (SELECT handler, status FROM `+jobs+` FORCE INDEX (idx_handler_status)
		GROUP BY handler, status) kinds WHERE status = 'pending' LIMIT ?`, overdueSample)
	read := func(sample, name string) {
		if err != nil {
			return
		}
		var first []int64
		query, args, _ := sqlx.In(`SELECT MIN(job.id) FROM (SELECT id, handler, queue, available_at, depends_on FROM `+jobs+sample+` LIMIT ?) job
			LEFT JOIN `+jobs+` parent ON parent.id = job.depends_on
			WHERE job.queue IN (?) AND job.available_at <= UTC_TIMESTAMP() - INTERVAL ? SECOND
				AND (job.depends_on IS NULL OR (parent.status = 'completed' AND NOT parent.completed_at > NOW() - INTERVAL ? SECOND))
			GROUP BY job.handler, job.queue`, name, overdueSample, queues, seconds, seconds)
		err = db.Pool().SelectContext(ctx, &first, query, args...)
		ids = append(ids, first...)
	}
	for _, handler := range handlers {
		read(` FORCE INDEX (idx_handler_status) WHERE handler = ? AND status = 'pending' ORDER BY id`, handler)
	}
	for _, queue := range queues {
		read(` FORCE INDEX (idx_queue_status_available) WHERE queue = ? AND status = 'pending' ORDER BY available_at`, queue)
	}
	slices.Sort(ids)
	return slices.Compact(ids), database.Wrap(err, "look for overdue jobs")
}

// Failed is the jobs of a handler, or the runs of a hook, that have failed with one message.
type Failed struct {
	// Kind is empty for jobs.
	Kind          history.Kind
	Name, Message string
	Count         int64
}

// FailuresBetween returns the burials and the failed runs from one time to just before another. The site need not have both.
// It leaves out the runs that a stop has cut short.
func FailuresBetween(ctx context.Context, db *database.DB, from, to time.Time) (all []Failed, err error) {
	const message = `CAST(LEFT(IFNULL(message, ''), 2000) AS BINARY)`
	logs := db.Table("logs")
	// Times and ids rise together only roughly, but the lowest id of the first rows is a bound for all but a few.
	err = db.Pool().SelectContext(ctx, &all, `SELECT name, `+message+` AS message, COUNT(*) AS count FROM (
		SELECT handler AS name, error_message AS message FROM `+logs+` FORCE INDEX (idx_event) WHERE event = 'buried'
			AND id >= (SELECT MIN(id) FROM (SELECT id FROM `+logs+` FORCE INDEX (idx_created) WHERE created_at >= FROM_UNIXTIME(?) ORDER BY created_at LIMIT ?) oldest)
			AND created_at >= FROM_UNIXTIME(?) AND created_at < FROM_UNIXTIME(?) LIMIT ?) buried GROUP BY 1, 2`,
		from.Unix(), trafficRows, from.Unix(), to.Unix(), MostCounted)
	var runs []Failed
	if err == nil || database.ErrorNumber(err) == database.CodeNoTable {
		err = db.Pool().SelectContext(ctx, &runs, `SELECT kind, name, `+message+` AS message, COUNT(*) AS count FROM (
			SELECT kind, hook AS name, error AS message FROM `+db.Table("worker_runs")+` FORCE INDEX (idx_ended)
			WHERE ended_at >= ? AND ended_at < ? AND outcome IN ('failed', 'lost') LIMIT ?) failed GROUP BY 1, 2, 3`,
			from.UTC().Format(time.DateTime), to.UTC().Format(time.DateTime), MostCounted)
	}
	return append(all, runs...), database.Wrap(err, "count the latest failures")
}
