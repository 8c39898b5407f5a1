package admission

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// rateLimit lets a job start while its handler's limit has a free place.
func rateLimit(a *Admission, need rows.Need) (*meter, bool, Wait) {
	rule, limited := a.limits.ruleFor(need.Handler)
	if !limited {
		return nil, true, Wait{}
	}
	m, runs := a.rateMeter(rule)
	wait := Wait{Reason: "rate_limit", Need: rows.Need{Handler: need.Handler}}
	if err := rule.Limit.Check(rule.Handler); err != nil {
		a.report("jobs wait for their rate limit to be mended", err.Error())
		wait.IsMalformed = true
		wait.Describe = func() (string, string) {
			return fmt.Sprintf("the malformed rate limit %s to be mended", rule.Limit), fmt.Sprintf("No job of its handler can run, because %s.", err)
		}
		return m, false, wait
	}

	running, freesIn := runs.running()+m.reserved.Jobs, time.Duration(0)
	w := runs.tightest(running)
	fits := w.free() > m.reserved.Jobs
	if !fits {
		freesIn = w.wait(running)
	}
	wait.For, wait.Describe = freesIn, func() (string, string) {
		return "the rate limit of " + w.limit.String(),
			fmt.Sprintf("The rate limit of %s (source: %s) is full, with %d completed and %d running. A place frees in %s.",
				w.limit, rule.Source, w.completed(), running, spell(freesIn))
	}
	return m, fits, wait
}

func (a *Admission) rateMeter(rule rows.Rule) (*meter, handlerRuns) {
	type key struct {
		handler string
		limit   policy.Limit
	}
	return meterOf(a, key{rows.Fold(rule.Handler), rule.Limit}, func() (runs handlerRuns) {
		for _, part := range rule.Limit.Parts() {
			runs = append(runs, &window{handler: rule.Handler, limit: part, clock: sinceStart})
		}
		return runs
	})
}

// handlerRuns is the counter of a rate limit. It has several windows only for a job with several RateLimited.
type handlerRuns []*window

// tightest returns the window that holds a job longest while that many run, or else the one with the fewest free places.
func (r handlerRuns) tightest(running int) *window {
	reserved := running - r.running()
	return slices.MaxFunc(r, func(a, b *window) int {
		if max(a.free(), b.free()) <= reserved {
			return cmp.Compare(a.wait(running), b.wait(running))
		}
		return cmp.Compare(b.free(), a.free())
	})
}

func (r handlerRuns) read(ctx context.Context, from database.Reader) (err error) {
	for _, w := range r {
		if err == nil && w.limit.Malformed == "" {
			err = w.sync(ctx, logHistory{from})
		}
	}
	return err
}

func (r handlerRuns) running() int { return len(r[0].running) }

func (r handlerRuns) add(id, _ int64) {
	for _, w := range r {
		w.running = append(w.running, id)
	}
}

func (r handlerRuns) expiry() (takesPlaces bool, freesIn time.Duration) {
	if r[0].limit.Malformed != "" {
		return false, quietInterval
	}
	return slices.ContainsFunc(r, func(w *window) bool { return w.completed() > 0 }), r.tightest(r.running()).wait(r.running())
}

var start = time.Now()

// sinceStart is a monotonic clock, so that setting the system's clock frees no place.
func sinceStart() time.Duration {
	return time.Since(start)
}

// logHistory is the history that the plugin's tables hold.
type logHistory struct{ database.Reader }

// logRowsFrom selects the columns of a LogRow from the logs table, read through the given index.
//
// A row counts as written at the end of its second, unless one of our workers kept its exact time.
// The age is worked out in two ways, because each overstates it across one of the changes of daylight saving time.
func (h logHistory) logRowsFrom(index string) string {
	written := `IFNULL(finish.logged_at, log.created_at + INTERVAL 1 SECOND)`
	join := ` LEFT JOIN ` + h.Table("worker_finishes") + ` finish FORCE INDEX (PRIMARY) ON log.event = 'completed' AND finish.job_id = log.job_id
		AND finish.logged_at >= log.created_at AND finish.logged_at < log.created_at + INTERVAL 1 SECOND`
	return `SELECT log.id, IFNULL(log.job_id, 0), log.event = 'completed', IFNULL(TO_SECONDS(log.created_at), 0),
			IF(log.event <> 'completed', 0, IFNULL(LEAST(TIMESTAMPDIFF(MICROSECOND, ` + written + `, NOW(6)),
				CAST((UNIX_TIMESTAMP(NOW(6)) - UNIX_TIMESTAMP(` + written + `)) * 1000000 AS SIGNED)), 1 << 52))
		FROM ` + h.Table("logs") + ` log FORCE INDEX (` + index + `)` + join
}

func scanLogRow(row *sql.Rows) (LogRow, error) {
	var log LogRow
	var micros int64
	err := row.Scan(&log.ID, &log.JobID, &log.Completed, &log.Stamp, &micros)
	log.Age = time.Duration(micros) * time.Microsecond
	return log, err
}

// Activity is a single statement, so that no job can finish between the reading of the two tables.
func (h logHistory) Activity(ctx context.Context, ask ActivityQuery) (Activity, error) {
	query := `(SELECT 0, id, 0, 0, 0 FROM ` + h.Table("jobs") + ` FORCE INDEX (idx_handler_status)
			WHERE handler = ? AND status = 'processing')
		UNION ALL (` + h.logRowsFrom("idx_handler") + ` WHERE log.handler = ? AND log.id >= ? ORDER BY log.id LIMIT ?)`
	args := []any{ask.Handler, ask.Handler, ask.FromID, ask.Most}
	if len(ask.WereRunning) > 0 {
		query += ` UNION ALL (` + h.logRowsFrom("idx_job") + ` WHERE log.job_id IN ` + database.IDList(ask.WereRunning) + `
			AND log.id < ? AND log.event = 'completed' AND log.handler = ?)`
		args = append(args, ask.FromID, ask.Handler)
	}

	var activity Activity
	err := h.Each(ctx, query, args, func(row *sql.Rows) error {
		log, err := scanLogRow(row)
		if log.ID == 0 {
			activity.Running = append(activity.Running, log.JobID)
		} else {
			activity.Logs = append(activity.Logs, log)
		}
		return err
	})
	slices.SortFunc(activity.Logs, func(a, b LogRow) int { return cmp.Compare(a.ID, b.ID) })
	return activity, database.Wrap(err, "count the runs of %s", ask.Handler)
}

// NthNewestLog returns the id of a handler's nth newest log row, or 0 if it has fewer.
func (h logHistory) NthNewestLog(ctx context.Context, handler string, n int) (int64, error) {
	var id int64
	err := sqlx.GetContext(ctx, h.Querier(), &id, `SELECT IFNULL((SELECT id FROM `+h.Table("logs")+` FORCE INDEX (idx_handler)
		WHERE handler = ? ORDER BY id DESC LIMIT 1 OFFSET ?), 0)`, handler, n-1)
	return id, database.Wrap(err, "find the newest log rows of %s", handler)
}

// windowSample is how many of a window's oldest log rows are read to find its lowest id.
// Ids and times rise together, but only roughly.
const windowSample = 2000

// Completions visits a handler's completed rows within the window that have ids below the given one,
// newest first and no more than most.
//
// No index covers this. So the time index turns the window into a range of ids, which the handler index can seek.
func (h logHistory) Completions(ctx context.Context, handler string, window time.Duration, below int64, most int, visit func(LogRow)) error {
	seconds := int64(window/time.Second) + 2
	const cutoff = `LEAST(NOW() - INTERVAL ? SECOND, FROM_UNIXTIME(UNIX_TIMESTAMP() - ?))`
	var first, last, sampled int64
	err := h.Querier().QueryRowxContext(ctx, `SELECT IFNULL(MIN(id), 0), IFNULL(MAX(id), 0), COUNT(*)
		FROM (SELECT id FROM `+h.Table("logs")+` FORCE INDEX (idx_created)
			WHERE created_at >= `+cutoff+` ORDER BY created_at LIMIT ?) oldest`,
		seconds, seconds, windowSample).Scan(&first, &last, &sampled)
	if sampled < windowSample {
		below = min(below, last+1)
	}
	if err == nil && first < below {
		query := h.logRowsFrom("idx_handler") + ` WHERE log.handler = ? AND log.id >= ? AND log.id < ?
			AND log.event = 'completed' AND log.created_at >= ` + cutoff + ` ORDER BY log.id DESC LIMIT ?`
		err = h.Each(ctx, query, []any{handler, first, below, seconds, seconds, most}, func(row *sql.Rows) error {
			log, err := scanLogRow(row)
			if err == nil {
				visit(log)
			}
			return err
		})
	}
	return database.Wrap(err, "read the past runs of %s", handler)
}
