package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

// fillChunk is how many rows one INSERT ... SELECT adds.
const fillChunk = 100_000

// backlog is a run of equal jobs with consecutive ids.
type backlog struct {
	jobs    int
	handler string
	// tag makes the handler mark the trace, and wait makes it sleep.
	tag       string
	wait      time.Duration
	delayed   bool
	dependsOn *int
	// groups deals the jobs out to that many concurrency groups of one. running gives them to a worker of the plugin's.
	groups  int
	running bool
	// queues and handlers deal the jobs out to that many, each named with a number at its end.
	queues, handlers int
	// keys deals the jobs out to that many keys of a quota, from firstKey up, each job with 1 to mostUnits units. url is the API to call.
	keys, firstKey, mostUnits int
	url                       string
	// inRuns keeps the jobs of each key or group together.
	inRuns bool
	// padding is how many bytes are added to each payload.
	padding int
	// first is set by add.
	first int
}

func (q *backlog) last() int {
	return q.first + q.jobs - 1
}

func (b *bench) exec(ctx context.Context, query string, args ...any) error {
	if _, err := b.db.SQL.ExecContext(ctx, query, args...); err != nil {
		return fmt.Errorf("%.60s: %w", query, err)
	}
	return nil
}

func (b *bench) createNumbers(ctx context.Context) error {
	return b.exec(ctx, `CREATE TABLE numbers (n INT NOT NULL PRIMARY KEY)
		WITH RECURSIVE digits (d) AS (SELECT 0 UNION ALL SELECT d + 1 FROM digits WHERE d < 9)
		SELECT a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d AS n FROM digits a, digits b, digits c, digits e, digits f`)
}

// startWith empties the tables and the trace, and adds the backlogs in order.
func (b *bench) startWith(ctx context.Context, backlogs ...*backlog) error {
	var tables []string
	err := b.db.SQL.SelectContext(ctx, &tables, `SELECT table_name FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_name REGEXP '^wp_queuety_(jobs$|logs$|worker_)'`)
	if err != nil {
		return fmt.Errorf("list the tables: %w", err)
	}
	for _, table := range tables {
		if err := b.exec(ctx, "TRUNCATE "+table); err != nil {
			return err
		}
	}
	b.nextID = 1
	return cmp.Or(os.WriteFile(b.path("trace"), nil, 0o600), b.add(ctx, backlogs...), b.analyze(ctx))
}

// analyze keeps query plans from depending on when InnoDB gets round to its statistics.
func (b *bench) analyze(ctx context.Context) error {
	return b.exec(ctx, "ANALYZE TABLE wp_queuety_jobs, wp_queuety_logs")
}

func (b *bench) add(ctx context.Context, backlogs ...*backlog) error {
	for _, q := range backlogs {
		q.first = b.nextID
		b.nextID += q.jobs
		payload := fmt.Sprintf(`{"tag":%q,"wait_ms":%d}`, q.tag, q.wait.Milliseconds())
		if q.padding > 0 {
			payload = `{"padding":"` + strings.Repeat("x", q.padding) + `",` + payload[1:]
		}
		turn, stored := "n", "?"
		if q.inRuns {
			turn = fmt.Sprint("n DIV ", q.jobs/max(q.keys, q.groups))
		}
		if q.keys > 0 {
			stored = fmt.Sprintf(`JSON_SET(?, '$.key', %d + %s %% %d, '$.units', 1 + n %% %d, '$.url', '%s')`, q.firstKey, turn, q.keys, max(q.mostUnits, 1), q.url)
		}
		for done := 0; done < q.jobs; done += fillChunk {
			// The checksum keeps a job's queue from following from its handler.
			err := b.exec(ctx, `INSERT INTO wp_queuety_jobs
					(id, queue, handler, payload, available_at, depends_on, concurrency_group, concurrency_limit, status, reserved_at)
				SELECT ? + n, CONCAT_WS('', 'default', CRC32(n) % NULLIF(?, 0)), CONCAT_WS('', ?, n % NULLIF(?, 0)),
					`+stored+`, UTC_TIMESTAMP() + INTERVAL ? DAY, ?, CONCAT('group-', `+turn+` % NULLIF(?, 0)), IF(?, 1, NULL),
					IF(?, 'processing', 'pending'), IF(?, NOW(), NULL) FROM numbers WHERE n < ? ORDER BY n`,
				q.first+done, q.queues, q.handler, q.handlers, payload, q.delayed, q.dependsOn, q.groups, q.groups, q.running, q.running, q.jobs-done)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// addHistory writes the log rows of purged jobs of a handler, spread over the 30 days before yesterday.
func (b *bench) addHistory(ctx context.Context, handler string, logs int) error {
	for done := 0; done < logs; done += fillChunk {
		err := b.exec(ctx, `INSERT INTO wp_queuety_logs (job_id, handler, event, attempt, created_at)
			SELECT ? + (? + n) DIV 2, ?, IF(n % 2, 'completed', 'started'), 1,
				NOW() - INTERVAL 31 DAY + INTERVAL ((? + n) * 30 * 86400 DIV ?) SECOND
			FROM numbers WHERE n < ? ORDER BY n`, b.nextID, done, handler, done, logs, logs-done)
		if err != nil {
			return err
		}
	}
	b.nextID += logs
	return b.analyze(ctx)
}

func (b *bench) countCompleted(ctx context.Context) (n int, err error) {
	err = b.db.SQL.GetContext(ctx, &n, "SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'completed'")
	return n, err
}

// verify requires that ran of the jobs completed on their first attempt, each with its two log rows,
// and that the others are as they were added.
func (b *bench) verify(ctx context.Context, q *backlog, ran int) error {
	type tally struct{ Completed, Untouched, Logged, Logs int }
	var got tally
	err := b.db.SQL.GetContext(ctx, &got, `SELECT * FROM
		(SELECT IFNULL(SUM(status = 'completed' AND attempts = 1 AND completed_at IS NOT NULL), 0) AS completed,
				IFNULL(SUM(status = 'pending' AND attempts = 0 AND reserved_at IS NULL), 0) AS untouched
			FROM wp_queuety_jobs WHERE id BETWEEN ? AND ?) jobs,
		(SELECT IFNULL(SUM(starts = 1 AND completions = 1), 0) AS logged, IFNULL(SUM(total), 0) AS logs
			FROM (SELECT SUM(event = 'started') AS starts, SUM(event = 'completed') AS completions, COUNT(*) AS total
				FROM wp_queuety_logs WHERE job_id BETWEEN ? AND ? GROUP BY job_id) by_job) logs`,
		q.first, q.last(), q.first, q.last())
	if err != nil {
		return fmt.Errorf("check the rows: %w", err)
	}
	if want := (tally{ran, q.jobs - ran, ran, 2 * ran}); got != want {
		return fmt.Errorf("wrong rows for %d jobs of %s: got %+v, want %+v", q.jobs, q.handler, got, want)
	}
	return nil
}

// verifyTraced is verify for a backlog that was cut short, where the trace says how many ran.
func (b *bench) verifyTraced(ctx context.Context, q *backlog) (starts []time.Time, err error) {
	if starts, err = b.starts(q.tag); err != nil {
		return nil, err
	}
	if len(starts) == 0 {
		return nil, fmt.Errorf("no job of %s started", q.handler)
	}
	return starts, b.verify(ctx, q, len(starts))
}
