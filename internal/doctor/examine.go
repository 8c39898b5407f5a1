package doctor

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
)

// Server is what a database server says about itself and about our session.
type Server struct {
	Version  string
	Account  string
	Database string
	// Cipher is empty without TLS.
	Cipher   string
	ReadOnly bool `db:"read_only"`
	// LogsStatements reports a binary log in the format that refuses writes under READ COMMITTED.
	LogsStatements bool `db:"logs_statements"`

	// Offset and LaterOffset are how far its clock is from UTC, now and in half a year, in minutes.
	Offset      int `db:"offset_now"`
	LaterOffset int `db:"offset_later"`
	// Skew is how far its UTC is ahead of this machine's.
	Skew time.Duration
}

// Demand is the pending jobs of one handler on one queue. A schedule counts as none.
type Demand struct {
	Queue   string
	Handler string
	Jobs    int64
	// OfWorkflow reports steps, whose handlers the plugin's engine finds.
	OfWorkflow bool `db:"of_workflow"`
}

// Supply is what the fleet's tables say is being served.
type Supply struct {
	// Queues are the lists of the live workers, one for each.
	Queues []string
	// GoHandlers gives how long ago a worker with each Go handler last reported.
	GoHandlers map[string]time.Duration
}

// readServer reads the server's settings.
func readServer(ctx context.Context, db *database.DB) (Server, error) {
	var read struct {
		Server
		UTC time.Time
	}
	pool := db.Pool()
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
	return server, database.Wrap(err, "read the server's settings")
}

// readDemand returns the pending jobs and the enabled schedules, by queue and exact handler name.
func readDemand(ctx context.Context, db *database.DB) ([]Demand, error) {
	var pending, scheduled []Demand
	err := db.Pool().SelectContext(ctx, &pending, `SELECT queue, MIN(handler) AS handler, COUNT(*) AS jobs, MIN(workflow_id IS NOT NULL) AS of_workflow
		FROM `+db.Table("jobs")+` job WHERE status = 'pending' GROUP BY queue, CAST(job.handler AS BINARY)`)
	if err == nil {
		err = db.Pool().SelectContext(ctx, &scheduled, `SELECT queue, handler FROM `+db.Table("schedules")+` WHERE enabled`)
	}
	if err != nil && database.ErrorNumber(err) != database.CodeNoTable {
		return nil, fmt.Errorf("read the pending jobs and the schedules: %w", err)
	}
	return append(pending, scheduled...), nil
}

// readSupply is empty where the worker's own tables are not to be had.
func readSupply(ctx context.Context, db *database.DB) (Supply, error) {
	supply := Supply{GoHandlers: map[string]time.Duration{}}
	err := db.Pool().SelectContext(ctx, &supply.Queues, `SELECT queues FROM `+db.Table("worker_workers")+` known WHERE `+fleet.IsAlive(db, "known.id"))
	if err == nil {
		query := `SELECT name, TIMESTAMPDIFF(SECOND, seen_at, UTC_TIMESTAMP()) FROM ` + db.Table("worker_handlers") + `
			WHERE seen_at > UTC_TIMESTAMP() - INTERVAL ? DAY`
		err = db.Each(ctx, query, []any{fleet.GoHandlerDays}, func(row *sql.Rows) error {
			var name string
			var seconds int64
			err := row.Scan(&name, &seconds)
			supply.GoHandlers[name] = time.Duration(seconds) * time.Second
			return err
		})
	}
	if number := database.ErrorNumber(err); err != nil && number != database.CodeNoTable && number != database.CodeTableDenied {
		return supply, fmt.Errorf("read the fleet: %w", err)
	}
	return supply, nil
}
