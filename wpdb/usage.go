package wpdb

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// logRowsFrom selects the columns of a rows.LogRow from the logs table, read through the given index.
//
// A row counts as written at the end of its second, unless one of our workers kept its exact time.
// The age is worked out in two ways, because each overstates it across one of the changes of daylight saving time.
func (r Reader) logRowsFrom(index string) string {
	written := `IFNULL(finish.logged_at, log.created_at + INTERVAL 1 SECOND)`
	join := ` LEFT JOIN ` + r.db.table("worker_finishes") + ` finish FORCE INDEX (PRIMARY) ON log.event = 'completed' AND finish.job_id = log.job_id
		AND finish.logged_at >= log.created_at AND finish.logged_at < log.created_at + INTERVAL 1 SECOND`
	return `SELECT log.id, IFNULL(log.job_id, 0), log.event = 'completed', IFNULL(TO_SECONDS(log.created_at), 0),
			IF(log.event <> 'completed', 0, IFNULL(LEAST(TIMESTAMPDIFF(MICROSECOND, ` + written + `, NOW(6)),
				CAST((UNIX_TIMESTAMP(NOW(6)) - UNIX_TIMESTAMP(` + written + `)) * 1000000 AS SIGNED)), 1 << 52))
		FROM ` + r.db.table("logs") + ` log FORCE INDEX (` + index + `)` + join
}

func scanLogRow(row *sql.Rows) (rows.LogRow, error) {
	var log rows.LogRow
	var micros int64
	err := row.Scan(&log.ID, &log.JobID, &log.Completed, &log.Stamp, &micros)
	log.Age = time.Duration(micros) * time.Microsecond
	return log, err
}

// Activity is a single statement, so that no job can finish between the reading of the two tables.
func (r Reader) Activity(ctx context.Context, ask rows.ActivityQuery) (rows.Activity, error) {
	query := `(SELECT 0, id, 0, 0, 0 FROM ` + r.db.table("jobs") + ` FORCE INDEX (idx_handler_status)
			WHERE handler = ? AND status = 'processing')
		UNION ALL (` + r.logRowsFrom("idx_handler") + ` WHERE log.handler = ? AND log.id >= ? ORDER BY log.id LIMIT ?)`
	args := []any{ask.Handler, ask.Handler, ask.FromID, ask.Most}
	if len(ask.WereRunning) > 0 {
		query += ` UNION ALL (` + r.logRowsFrom("idx_job") + ` WHERE log.job_id IN ` + idList(ask.WereRunning) + `
			AND log.id < ? AND log.event = 'completed' AND log.handler = ?)`
		args = append(args, ask.FromID, ask.Handler)
	}

	var activity rows.Activity
	err := r.each(ctx, query, args, func(row *sql.Rows) error {
		log, err := scanLogRow(row)
		if log.ID == 0 {
			activity.Running = append(activity.Running, log.JobID)
		} else {
			activity.Logs = append(activity.Logs, log)
		}
		return err
	})
	if err != nil {
		return activity, fmt.Errorf("count the runs of %s: %w", ask.Handler, err)
	}
	slices.SortFunc(activity.Logs, func(a, b rows.LogRow) int { return cmp.Compare(a.ID, b.ID) })
	return activity, nil
}

// NthNewestLog returns the id of a handler's nth newest log row, or 0 if it has fewer.
func (r Reader) NthNewestLog(ctx context.Context, handler string, n int) (int64, error) {
	var id int64
	err := sqlx.GetContext(ctx, r.q, &id, `SELECT IFNULL((SELECT id FROM `+r.db.table("logs")+` FORCE INDEX (idx_handler)
		WHERE handler = ? ORDER BY id DESC LIMIT 1 OFFSET ?), 0)`, handler, n-1)
	return id, wrap(err, "find the newest log rows of %s", handler)
}

// windowSample is how many of a window's oldest log rows are read to find its lowest id.
// Ids and times rise together, but only roughly.
const windowSample = 2000

// Completions visits a handler's completed rows within the window that have ids below the given one,
// newest first and no more than most.
//
// No index covers this. So the time index turns the window into a range of ids, which the handler index can seek.
func (r Reader) Completions(ctx context.Context, handler string, window time.Duration, below int64, most int, visit func(rows.LogRow)) error {
	seconds := int64(window/time.Second) + 2
	const cutoff = `LEAST(NOW() - INTERVAL ? SECOND, FROM_UNIXTIME(UNIX_TIMESTAMP() - ?))`
	var first, last, sampled int64
	err := r.q.QueryRowxContext(ctx, `SELECT IFNULL(MIN(id), 0), IFNULL(MAX(id), 0), COUNT(*)
		FROM (SELECT id FROM `+r.db.table("logs")+` FORCE INDEX (idx_created)
			WHERE created_at >= `+cutoff+` ORDER BY created_at LIMIT ?) oldest`,
		seconds, seconds, windowSample).Scan(&first, &last, &sampled)
	if sampled < windowSample {
		below = min(below, last+1)
	}
	if err == nil && first < below {
		query := r.logRowsFrom("idx_handler") + ` WHERE log.handler = ? AND log.id >= ? AND log.id < ?
			AND log.event = 'completed' AND log.created_at >= ` + cutoff + ` ORDER BY log.id DESC LIMIT ?`
		err = r.each(ctx, query, []any{handler, first, below, seconds, seconds, most}, func(row *sql.Rows) error {
			log, err := scanLogRow(row)
			if err == nil {
				visit(log)
			}
			return err
		})
	}
	return wrap(err, "read the past runs of %s", handler)
}

// GroupLoad returns what is running in a concurrency group.
func (r Reader) GroupLoad(ctx context.Context, group string) (rows.Load, error) {
	return r.load(ctx, "idx_group_status", "concurrency_group", group)
}

// GroupLoads returns what is running in each group, by folded name. It is no exact check:
// spellings that SQL finds equal and Fold does not are listed under one of them.
func (r Reader) GroupLoads(ctx context.Context) (map[string]rows.Load, error) {
	loads := map[string]rows.Load{}
	query := `SELECT concurrency_group, ` + r.loadsBy("idx_reserved") + ` AND concurrency_group IS NOT NULL GROUP BY concurrency_group`
	err := r.each(ctx, query, nil, func(row *sql.Rows) error {
		var group string
		var load rows.Load
		err := row.Scan(&group, &load.Jobs, &load.Cost, &load.Holder)
		loads[rows.Fold(group)] = load
		return err
	})
	return loads, wrap(err, "count the running jobs of all groups")
}

// QueueLoad returns what is running in a queue.
func (r Reader) QueueLoad(ctx context.Context, queue string) (rows.Load, error) {
	return r.load(ctx, "idx_queue_claim", "queue", queue)
}

func (r Reader) load(ctx context.Context, index, column, name string) (rows.Load, error) {
	var load rows.Load
	err := sqlx.GetContext(ctx, r.q, &load, `SELECT `+r.loadsBy(index)+` AND `+column+` = ?`, name)
	return load, wrap(err, "count the running jobs of %s", name)
}

// loadsBy is a query for the fields of rows.Load, from its columns to its first condition.
func (r Reader) loadsBy(index string) string {
	return `COUNT(*) - COUNT(claim.worker_id) AS jobs, IFNULL(SUM(IF(claim.worker_id IS NULL, cost_units, 0)), 0) AS cost, IFNULL(MAX(claim.worker_id), 0) AS holder
		FROM ` + r.db.table("jobs") + ` job FORCE INDEX (` + index + `) LEFT JOIN ` + r.db.table("worker_claims") + ` claim FORCE INDEX (PRIMARY)
			ON ` + sameJob + ` AND claim.attempt = job.attempts AND claim.worker_id <> 0 AND claim.returned
		WHERE status = 'processing'`
}
