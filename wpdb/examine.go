package wpdb

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Examiner looks at a database that may be in any state. Unlike a Store it creates and changes nothing.
// It is of no use outside this module.
type Examiner struct {
	db *DB
}

// NewExaminer returns an Examiner for db. It is of no use outside this module.
func NewExaminer(db *DB) Examiner {
	return Examiner{db: db}
}

// Server reads the server's settings.
func (e Examiner) Server(ctx context.Context) (rows.Server, error) {
	var read struct {
		rows.Server
		UTC time.Time
	}
	pool := e.db.pool
	err := pool.GetContext(ctx, &read, `SELECT VERSION() AS version, CURRENT_USER() AS account, DATABASE() AS `+"`database`"+`,
		CAST(@@read_only AS CHAR) NOT IN ('0', 'OFF') AS read_only, @@log_bin AND @@binlog_format = 'STATEMENT' AS logs_statements,
		TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW()) AS offset_now,
		TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP() + INTERVAL 182 DAY, FROM_UNIXTIME(UNIX_TIMESTAMP() + 182 * 86400)) AS offset_later,
		UTC_TIMESTAMP(3) AS utc`)
	server := read.Server
	server.Skew = time.Until(read.UTC)
	if err == nil {
		err = pool.QueryRowContext(ctx, `SHOW SESSION STATUS LIKE 'Ssl_cipher'`).Scan(new(string), &server.Cipher)
	}
	if err != nil {
		return server, fmt.Errorf("read the server's settings: %w", err)
	}
	return server, nil
}

// Demand returns the pending jobs and the enabled schedules, by queue and exact handler name.
func (e Examiner) Demand(ctx context.Context) ([]rows.Demand, error) {
	var pending, scheduled []rows.Demand
	err := e.db.pool.SelectContext(ctx, &pending, `SELECT queue, MIN(handler) AS handler, COUNT(*) AS jobs, MIN(workflow_id IS NOT NULL) AS of_workflow
		FROM `+e.db.table("jobs")+` job WHERE status = 'pending' GROUP BY queue, CAST(job.handler AS BINARY)`)
	if err == nil {
		err = e.db.pool.SelectContext(ctx, &scheduled, `SELECT queue, handler FROM `+e.db.table("schedules")+` WHERE enabled`)
	}
	if err != nil && errorNumber(err) != errNoTable {
		return nil, fmt.Errorf("read the pending jobs and the schedules: %w", err)
	}
	return append(pending, scheduled...), nil
}

// Supply is empty where the worker's own tables are not to be had.
func (e Examiner) Supply(ctx context.Context) (rows.Supply, error) {
	supply := rows.Supply{GoHandlers: map[string]time.Duration{}}
	err := e.db.pool.SelectContext(ctx, &supply.Queues, `SELECT queues FROM `+e.db.table("worker_workers")+` known WHERE `+e.db.isAlive("known.id"))
	if err == nil {
		query := `SELECT name, TIMESTAMPDIFF(SECOND, seen_at, UTC_TIMESTAMP()) FROM ` + e.db.table("worker_handlers") + `
			WHERE seen_at > UTC_TIMESTAMP() - INTERVAL ? DAY`
		err = Reader{db: e.db, q: e.db.pool}.each(ctx, query, []any{goHandlerDays}, func(row *sql.Rows) error {
			var name string
			var seconds int64
			err := row.Scan(&name, &seconds)
			supply.GoHandlers[name] = time.Duration(seconds) * time.Second
			return err
		})
	}
	if number := errorNumber(err); err != nil && number != errNoTable && number != errTableDenied {
		return supply, fmt.Errorf("read the fleet: %w", err)
	}
	return supply, nil
}
