package wpdb

import (
	"context"
	"errors"
	"fmt"
)

// ownFormat is the version of the worker's own tables, stored in worker_state.
const ownFormat = 1

type ownTable struct{ name, columns string }

// ownTables are the worker's own. None refers to a row of the plugin's by its id alone,
// because those ids start again when the plugin's tables are truncated.
var ownTables = []ownTable{
	{"worker_state", `
		name  VARCHAR(64) NOT NULL PRIMARY KEY,
		value MEDIUMTEXT NOT NULL`},
	{"worker_limits", `
		handler    VARCHAR(255) COLLATE utf8mb4_bin NOT NULL,
		source     VARCHAR(16) NOT NULL,
		max_runs   BIGINT NOT NULL,
		window_ms  BIGINT NOT NULL,
		origin     VARCHAR(1024) NULL COMMENT 'the further limits of a middleware, or what an older companion writes',
		mentions   INT NULL COMMENT 'written only by older companions',
		expires_at DATETIME(3) NULL COMMENT 'UTC',
		` + givenAtColumn + `,
		PRIMARY KEY (handler, source)`},
	{"worker_finishes", `
		job_id    BIGINT UNSIGNED NOT NULL PRIMARY KEY,
		logged_at DATETIME(6) NOT NULL COMMENT 'the clock of logs.created_at',
		KEY idx_logged (logged_at)`},
	{"worker_handlers", `
		name    VARCHAR(255) COLLATE utf8mb4_bin NOT NULL PRIMARY KEY,
		seen_at DATETIME NOT NULL COMMENT 'UTC'`},
	{"worker_callbacks", `
		id          BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
		callback    MEDIUMTEXT NOT NULL COMMENT 'JSON',
		worker_id   BIGINT NOT NULL COMMENT 'who has reserved it, or 0'`},
	{"worker_workers", `
		id         BIGINT NOT NULL PRIMARY KEY,
		host       VARCHAR(255) NOT NULL,
		pid        INT NOT NULL,
		queues     TEXT NOT NULL,
		slots      INT NOT NULL,
		started_at DATETIME NOT NULL COMMENT 'UTC',
		beat_at    DATETIME(3) NOT NULL COMMENT 'UTC'`},
	{"worker_claims", `
		job_id        BIGINT UNSIGNED NOT NULL PRIMARY KEY,
		job_created   BIGINT NOT NULL COMMENT 'TO_SECONDS(jobs.created_at)',
		worker_id     BIGINT NOT NULL COMMENT '0 once the claim has ended',
		token         BIGINT NOT NULL,
		attempt       TINYINT UNSIGNED NOT NULL,
		crashes       TINYINT UNSIGNED NOT NULL,
		is_last       BOOL NOT NULL,
		retry_seconds INT UNSIGNED NOT NULL,
		owes_burial   BOOL NOT NULL,
		claimed_at    DATETIME NOT NULL COMMENT 'the clock of logs.created_at'`},
}

// quotaTables came later. A worker that may not create them keeps the use of the others.
var quotaTables = []ownTable{
	{"worker_quotas", `
		source     VARCHAR(16) NOT NULL,
		name       VARCHAR(255) COLLATE utf8mb4_bin NOT NULL COMMENT 'of the quota, or of the handler that declares',
		definition MEDIUMTEXT NOT NULL COMMENT 'JSON',
		PRIMARY KEY (source, name)`},
	{"worker_quota_running", `
		token     BIGINT NOT NULL,
		job_id    BIGINT UNSIGNED NOT NULL,
		meter     VARBINARY(255) NOT NULL,
		units     BIGINT NOT NULL,
		keep_ms   BIGINT NOT NULL,
		worker_id BIGINT NOT NULL,
		PRIMARY KEY (token, job_id, meter),
		KEY idx_meter (meter, units)`},
	{"worker_quota_keys", `
		meter      VARBINARY(255) NOT NULL PRIMARY KEY,
		series     BIGINT NOT NULL,
		spent      BIGINT NOT NULL DEFAULT 0 COMMENT 'the running total',
		units      BIGINT NOT NULL DEFAULT 0 COMMENT 'its last step',
		ended_at   DATETIME(6) NULL COMMENT 'UTC',
		keep_ms    BIGINT NOT NULL DEFAULT 0,
		held_until DATETIME(6) NULL COMMENT 'UTC',
		turn_of    BIGINT NOT NULL DEFAULT 0,
		turn_until DATETIME(6) NULL COMMENT 'UTC',
		backoff    INT NOT NULL DEFAULT 0 COMMENT 'seconds'`},
	{"worker_quota_spends", `
		series     BIGINT NOT NULL,
		ended_at   DATETIME(6) NOT NULL COMMENT 'UTC',
		spent      BIGINT NOT NULL,
		units      BIGINT NOT NULL,
		expires_at DATETIME(6) NOT NULL COMMENT 'UTC',
		PRIMARY KEY (series, ended_at, spent),
		KEY idx_expires (expires_at)`},
}

// burialsTable came later too. It is not that of the callbacks, where an older worker would take its rows and drop them.
var burialsTable = []ownTable{
	{"worker_burials", `
		id        BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
		burial    MEDIUMTEXT NOT NULL COMMENT 'JSON',
		worker_id BIGINT NOT NULL COMMENT 'who has reserved it, or 0',
		buried_at DATETIME NOT NULL COMMENT 'UTC'`},
}

var errNewerFormat = errors.New("upgrade queuety-worker")

// readFormat returns that of the worker's own tables, or 0 if there is none yet. It refuses one that is too new.
func (db *DB) readFormat(ctx context.Context) (format int, err error) {
	err = db.pool.GetContext(ctx, &format, `SELECT IFNULL(MAX(value), 0) FROM `+db.table("worker_state")+` WHERE name = 'format'`)
	if format > ownFormat {
		return format, fmt.Errorf("the worker's own tables have format %d, and this release knows only %d; %w", format, ownFormat, errNewerFormat)
	} else if errorNumber(err) == errNoTable {
		return 0, nil
	}
	return format, err
}

// openOwnTables checks that all are there, and may create those that are not.
func (db *DB) openOwnTables(ctx context.Context, create bool) error {
	format, err := db.readFormat(ctx)
	if err != nil {
		return err
	}
	if err := db.openTables(ctx, ownTables, create); err != nil {
		return err
	}
	if create {
		db.upgradeLimits(ctx)
	}
	if create && format != ownFormat {
		_, err = db.pool.ExecContext(ctx, `INSERT IGNORE INTO `+db.table("worker_state")+` VALUES ('format', ?)`, ownFormat)
	}
	return err
}

func (db *DB) openTables(ctx context.Context, tables []ownTable, create bool) error {
	for _, table := range tables {
		// CREATE needs its privilege even for a table that exists, so look first.
		_, err := db.pool.ExecContext(ctx, `SELECT 1 FROM `+db.table(table.name)+` LIMIT 0`)
		if errorNumber(err) == errNoTable && create {
			_, err = db.pool.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS `+db.table(table.name)+` (`+table.columns+`)
				ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci`)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
