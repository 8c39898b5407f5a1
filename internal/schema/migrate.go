package schema

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/internal/database"
)

// ownSchema is the worker's tables for a site or for a network.
type ownSchema struct {
	// formatRow is the row of worker_state that has the number of their last migration.
	formatRow string
	Tables    []Table
	// flags are those with which `schema upgrade` finds the tables, with %s for the prefix.
	flags string
}

var (
	// OfSite has all that a site needs.
	OfSite = ownSchema{"format", OwnTables, "--table-prefix=%s and any --table-names"}
	// OfNetwork has the table in which the workers of a whole network report.
	OfNetwork = ownSchema{"network_format", tablesNamed("worker_state", "worker_workers"), "--network and the --path of the network %s"}
	// OfHooks has what events and actions need on a site without Queuety.
	OfHooks = ownSchema{"hooks_format", tablesNamed("worker_state", "worker_workers", "worker_quota", "worker_hook_", "worker_runs"), "--table-prefix=%s"}
)

func tablesNamed(starts ...string) []Table {
	return slices.DeleteFunc(slices.Clone(OwnTables), func(table Table) bool {
		return !slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(table.Name, start) })
	})
}

// ErrNewerFormat reports tables that a later release has migrated.
var ErrNewerFormat = errors.New("the worker's own tables have format")

// Prepare checks the plugin's tables, and creates or migrates the worker's own.
func Prepare(ctx context.Context, db *database.DB) error {
	if err := Check(ctx, db); err != nil {
		return err
	}
	return Migrate(ctx, db, OfSite)
}

// HasQueuety reports whether the site has the plugin's table of jobs.
func HasQueuety(ctx context.Context, db *database.DB) (bool, error) {
	has, err := hasTable(ctx, db, db.Pool(), "jobs")
	return has, database.Wrap(err, "look for the table %s", db.TableName("jobs"))
}

// LacksQueuety reports a WordPress site without the plugin's tables. A prefix that no site has is not one, nor is a site that has renamed them.
func LacksQueuety(ctx context.Context, db *database.DB) bool {
	if has, err := HasQueuety(ctx, db); has || err != nil || db.TableName("jobs") != db.Prefix()+"queuety_jobs" {
		return false
	}
	_, err := db.Pool().ExecContext(ctx, `SELECT option_name FROM `+database.QuoteName(db.Prefix()+"options")+` LIMIT 0`)
	return err == nil
}

// Migrate creates the tables that are missing and brings the others to the latest format. If there is nothing to do, it only reads.
func Migrate(ctx context.Context, db *database.DB, schema ownSchema) error {
	format, missing, err := readSchema(ctx, db, db.Pool(), schema)
	if err == nil && (format < OwnFormat || len(missing) > 0) {
		err = changeSchema(ctx, db, func(conn *sqlx.Conn) error { return runMigrations(ctx, db, conn, schema) })
	}
	switch database.ErrorNumber(err) {
	case database.CodeTableDenied, database.CodeDatabaseDenied:
		return fmt.Errorf("this database user may not create, migrate or read the worker's own tables (%w); have an administrator run "+
			"`queuety-worker schema upgrade --dsn='ADMIN:PASSWORD@tcp(HOST)/DATABASE'` once, with %s", err, fmt.Sprintf(schema.flags, db.Prefix()))
	default:
		return database.Wrap(err, "set up the worker's own tables")
	}
}

func runMigrations(ctx context.Context, db *database.DB, conn *sqlx.Conn, schema ownSchema) error {
	// Whoever had the lock before may have done it all.
	format, missing, err := readSchema(ctx, db, conn, schema)
	for i := 0; err == nil && i < len(missing); i++ {
		_, err = conn.ExecContext(ctx, missing[i].creation(db))
	}
	for next := format + 1; err == nil && next <= OwnFormat; next++ {
		for _, step := range migrations[next] {
			if !slices.ContainsFunc(schema.Tables, func(table Table) bool { return table.Name == step.table }) {
				continue
			}
			if err := runStep(ctx, db, conn, step); err != nil {
				return fmt.Errorf("migrate %s to format %d: %w", db.TableName(step.table), next, err)
			}
		}
		_, err = conn.ExecContext(ctx, `INSERT INTO `+db.Table("worker_state")+` (name, value) VALUES (?, ?)
			ON DUPLICATE KEY UPDATE value = GREATEST(value + 0, ?)`, schema.formatRow, next, next)
	}
	return err
}

func runStep(ctx context.Context, db *database.DB, conn *sqlx.Conn, step step) error {
	isDone := func() bool {
		if step.ifHas+step.ifLacks == "" {
			return false
		}
		_, err := conn.ExecContext(ctx, `SELECT `+step.ifHas+step.ifLacks+` FROM `+db.Table(step.table)+` LIMIT 0`)
		return (step.ifLacks != "" && err == nil) || (step.ifHas != "" && database.ErrorNumber(err) == database.CodeNoColumn)
	}
	if isDone() {
		return nil
	}
	// Galera's nodes share no lock, so another may have been quicker.
	if _, err := conn.ExecContext(ctx, fmt.Sprintf(step.statement, db.Table(step.table))); err != nil && !isDone() {
		return err
	}
	return nil
}

// changeSchema runs change under a lock on the prefix's tables, which ends with the connection.
func changeSchema(ctx context.Context, db *database.DB, change func(*sqlx.Conn) error) error {
	conn, err := db.Pool().Connx(ctx)
	if err != nil {
		return err
	}
	// This closes the connection, and its lock and setting with it.
	defer func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }()
	isLocked := false
	err = conn.GetContext(ctx, &isLocked, `SELECT GET_LOCK(CONCAT('queuety_worker:', CRC32(DATABASE()), ':', CRC32(?)), 60) IS TRUE`, db.Prefix())
	if err == nil && !isLocked {
		return errors.New("another process has been changing them for a minute; try again when it has ended")
	} else if err != nil && database.ErrorNumber(err) != database.CodeUnsupported { // as it is on some releases of Galera
		return err
	}
	// While ALTER waits for a table, so does every page that gives a limit.
	if _, err = conn.ExecContext(ctx, `SET lock_wait_timeout = 2`); err == nil {
		err = change(conn)
	}
	if database.ErrorNumber(err) == database.CodeLockTimeout {
		return fmt.Errorf("%w; a dump or an open transaction is using the table, so try again when that has ended", err)
	}
	return err
}

func readSchema(ctx context.Context, db *database.DB, q sqlx.QueryerContext, schema ownSchema) (format int, missing []Table, err error) {
	if format, err = ReadFormat(ctx, db, q, schema); err != nil {
		return 0, nil, err
	}
	for _, table := range schema.Tables {
		if exists, err := hasTable(ctx, db, q, table.Name); err != nil {
			return 0, nil, err
		} else if !exists {
			missing = append(missing, table)
		}
	}
	return format, missing, nil
}

// ReadFormat returns 0 if there is none yet. It refuses one that is too new.
func ReadFormat(ctx context.Context, db *database.DB, q sqlx.QueryerContext, schema ownSchema) (format int, err error) {
	err = sqlx.GetContext(ctx, q, &format, `SELECT IFNULL(MAX(value), 0) FROM `+db.Table("worker_state")+` WHERE name = ?`, schema.formatRow)
	if format > OwnFormat {
		return format, advice.With(fmt.Errorf("%w %d, and this release knows only %d", ErrNewerFormat, format, OwnFormat), "upgrade queuety-worker")
	} else if database.ErrorNumber(err) == database.CodeNoTable {
		return 0, nil
	}
	return format, err
}

func hasTable(ctx context.Context, db *database.DB, q sqlx.QueryerContext, short string) (bool, error) {
	err := sqlx.SelectContext(ctx, q, new([]int), `SELECT 1 FROM `+db.Table(short)+` LIMIT 0`)
	if database.ErrorNumber(err) == database.CodeNoTable {
		return false, nil
	}
	return err == nil, err
}
