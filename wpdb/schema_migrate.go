package wpdb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"

	"github.com/jmoiron/sqlx"
)

// ownSchema is the worker's tables for a site or for a network.
type ownSchema struct {
	// formatRow is the row of worker_state that has the number of their last migration.
	formatRow string
	tables    []ownTable
	// flags are those with which `schema upgrade` finds the tables, with %s for the prefix.
	flags string
}

var (
	siteSchema    = ownSchema{"format", ownTables, "--table-prefix=%s and any --table-names"}
	networkSchema = ownSchema{"network_format", slices.DeleteFunc(slices.Clone(ownTables), func(table ownTable) bool {
		return table.name != "worker_state" && table.name != "worker_workers"
	}), "--network and the --path of the network %s"}
)

var errNewerFormat = errors.New("upgrade queuety-worker")

// migrate creates the tables that are missing and brings the others to the latest format. If there is nothing to do, it only reads.
func (db *DB) migrate(ctx context.Context, schema ownSchema) error {
	format, missing, err := db.readSchema(ctx, db.pool, schema)
	if err == nil && (format < ownFormat || len(missing) > 0) {
		err = db.changeSchema(ctx, func(conn *sqlx.Conn) error { return db.runMigrations(ctx, conn, schema) })
	}
	switch errorNumber(err) {
	case errTableDenied, errDatabaseDenied:
		return fmt.Errorf("this database user may not create, migrate or read the worker's own tables (%w); have an administrator run "+
			"`queuety-worker schema upgrade --dsn='ADMIN:PASSWORD@tcp(HOST)/DATABASE'` once, with %s", err, fmt.Sprintf(schema.flags, db.prefix))
	default:
		return wrap(err, "set up the worker's own tables")
	}
}

func (db *DB) runMigrations(ctx context.Context, conn *sqlx.Conn, schema ownSchema) error {
	// Whoever had the lock before may have done it all.
	format, missing, err := db.readSchema(ctx, conn, schema)
	for i := 0; err == nil && i < len(missing); i++ {
		_, err = conn.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS `+db.table(missing[i].name)+` (`+missing[i].columns+`)
			ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci`)
	}
	for next := format + 1; err == nil && next <= ownFormat; next++ {
		for _, step := range migrations[next] {
			if !slices.ContainsFunc(schema.tables, func(table ownTable) bool { return table.name == step.table }) {
				continue
			}
			if err := db.runStep(ctx, conn, step); err != nil {
				return fmt.Errorf("migrate %s to format %d: %w", db.tableName(step.table), next, err)
			}
		}
		_, err = conn.ExecContext(ctx, `INSERT INTO `+db.table("worker_state")+` (name, value) VALUES (?, ?)
			ON DUPLICATE KEY UPDATE value = GREATEST(value + 0, ?)`, schema.formatRow, next, next)
	}
	return err
}

func (db *DB) runStep(ctx context.Context, conn *sqlx.Conn, step step) error {
	isDone := func() bool {
		if step.ifHas+step.ifLacks == "" {
			return false
		}
		_, err := conn.ExecContext(ctx, `SELECT `+step.ifHas+step.ifLacks+` FROM `+db.table(step.table)+` LIMIT 0`)
		return (step.ifLacks != "" && err == nil) || (step.ifHas != "" && errorNumber(err) == errNoColumn)
	}
	if isDone() {
		return nil
	}
	// Galera's nodes share no lock, so another may have been quicker.
	if _, err := conn.ExecContext(ctx, fmt.Sprintf(step.statement, db.table(step.table))); err != nil && !isDone() {
		return err
	}
	return nil
}

// changeSchema runs change under a lock on the prefix's tables, which ends with the connection.
func (db *DB) changeSchema(ctx context.Context, change func(*sqlx.Conn) error) error {
	conn, err := db.pool.Connx(ctx)
	if err != nil {
		return err
	}
	// This closes the connection, and its lock and setting with it.
	defer func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }()
	isLocked := false
	err = conn.GetContext(ctx, &isLocked, `SELECT GET_LOCK(CONCAT('queuety_worker:', CRC32(DATABASE()), ':', CRC32(?)), 60) IS TRUE`, db.prefix)
	if err == nil && !isLocked {
		return errors.New("another process has been changing them for a minute; try again when it has ended")
	} else if err != nil && errorNumber(err) != errUnsupported { // as it is on some releases of Galera
		return err
	}
	// While ALTER waits for a table, so does every page that gives a limit.
	if _, err = conn.ExecContext(ctx, `SET lock_wait_timeout = 2`); err == nil {
		err = change(conn)
	}
	if errorNumber(err) == errLockTimeout {
		return fmt.Errorf("%w; a dump or an open transaction is using the table, so try again when that has ended", err)
	}
	return err
}

func (db *DB) readSchema(ctx context.Context, q sqlx.QueryerContext, schema ownSchema) (format int, missing []ownTable, err error) {
	if format, err = db.readFormat(ctx, q, schema); err != nil {
		return 0, nil, err
	}
	for _, table := range schema.tables {
		if exists, err := db.hasTable(ctx, q, table.name); err != nil {
			return 0, nil, err
		} else if !exists {
			missing = append(missing, table)
		}
	}
	return format, missing, nil
}

// readFormat returns 0 if there is none yet. It refuses one that is too new.
func (db *DB) readFormat(ctx context.Context, q sqlx.QueryerContext, schema ownSchema) (format int, err error) {
	err = sqlx.GetContext(ctx, q, &format, `SELECT IFNULL(MAX(value), 0) FROM `+db.table("worker_state")+` WHERE name = ?`, schema.formatRow)
	if format > ownFormat {
		return format, fmt.Errorf("the worker's own tables have format %d, and this release knows only %d; %w", format, ownFormat, errNewerFormat)
	} else if errorNumber(err) == errNoTable {
		return 0, nil
	}
	return format, err
}

func (db *DB) hasTable(ctx context.Context, q sqlx.QueryerContext, short string) (bool, error) {
	err := sqlx.SelectContext(ctx, q, new([]int), `SELECT 1 FROM `+db.table(short)+` LIMIT 0`)
	if errorNumber(err) == errNoTable {
		return false, nil
	}
	return err == nil, err
}
