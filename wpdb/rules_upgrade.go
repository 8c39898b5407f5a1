package wpdb

import (
	"context"
	"database/sql/driver"
)

// givenAtColumn dates a limit by its default, so that every writer fills it and none has to know whether it is there.
const givenAtColumn = `given_at DATETIME NULL DEFAULT CURRENT_TIMESTAMP COMMENT 'the clock of logs.created_at'`

// upgradeLimits brings an older release's table of limits up to date, as far as the database allows.
// Limits hold without it, so it reports nothing, and the next start tries again.
func (db *DB) upgradeLimits(ctx context.Context) {
	table := db.table("worker_limits")
	if _, err := db.pool.ExecContext(ctx, `SELECT given_at FROM `+table+` LIMIT 0`); errorNumber(err) == errNoColumn {
		_ = db.addGivenAt(ctx, table)
	}
	// An older companion deletes a limit when the text of its origin changes.
	var hasOrigins bool
	if db.pool.GetContext(ctx, &hasOrigins, `SELECT COUNT(origin) > 0 FROM `+table+` WHERE source = 'dispatch'`) == nil && hasOrigins {
		_, _ = db.pool.ExecContext(ctx, `UPDATE `+table+` SET origin = NULL, mentions = NULL WHERE origin IS NOT NULL AND source = 'dispatch'`)
	}
}

func (db *DB) addGivenAt(ctx context.Context, table string) error {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	// This closes the connection, and its setting with it.
	defer func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }()
	for _, statement := range []string{
		// While ALTER waits, as it would for a dump, every claim waits behind it.
		`SET lock_wait_timeout = 1`,
		`ALTER TABLE ` + table + ` ADD ` + givenAtColumn,
		// When the limits that are already there were given is not known.
		`UPDATE ` + table + ` SET given_at = NULL`,
	} {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
