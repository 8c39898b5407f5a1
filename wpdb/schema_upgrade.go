package wpdb

import (
	"context"
	"fmt"
	"strings"
)

// addedInV013 are the parts of the jobs table that the plugin never adds to a table that exists.
var addedInV013 = []struct{ probe, addition string }{
	{"concurrency_group FROM %s", "COLUMN concurrency_group VARCHAR(191) NULL AFTER batch_id"},
	{"concurrency_limit FROM %s", "COLUMN concurrency_limit SMALLINT UNSIGNED NULL AFTER concurrency_group"},
	{"cost_units FROM %s", "COLUMN cost_units INT UNSIGNED NOT NULL DEFAULT 1 AFTER concurrency_limit"},
	{"1 FROM %s USE INDEX (idx_queue_claim)", "INDEX idx_queue_claim (queue, status, priority, id, available_at)"},
	{"1 FROM %s USE INDEX (idx_status_completed)", "INDEX idx_status_completed (status, completed_at)"},
	{"1 FROM %s USE INDEX (idx_handler_status)", "INDEX idx_handler_status (handler, status)"},
	{"1 FROM %s USE INDEX (idx_group_status)", "INDEX idx_group_status (concurrency_group, status)"},
}

// UpgradeSchema gives a jobs table from before Queuety 0.13 the columns and indexes that it lacks, keeping its rows,
// creates any missing table, and migrates the worker's own. It returns how many columns and indexes it added.
func (db *DB) UpgradeSchema(ctx context.Context) (int, error) {
	var additions []string
	for _, part := range addedInV013 {
		_, err := db.pool.ExecContext(ctx, `SELECT `+fmt.Sprintf(part.probe, db.table("jobs"))+` LIMIT 0`)
		if number := errorNumber(err); number == errNoColumn || number == errNoIndex {
			additions = append(additions, "ADD "+part.addition)
		} else if number == errNoTable {
			return 0, db.missingTable("jobs")
		} else if err != nil {
			return 0, fmt.Errorf("look at the table %s: %w", db.tableName("jobs"), err)
		}
	}
	if len(additions) > 0 {
		if _, err := db.pool.ExecContext(ctx, `ALTER TABLE `+db.table("jobs")+` `+strings.Join(additions, ", ")); err != nil {
			return 0, fmt.Errorf("upgrade the table %s: %w", db.tableName("jobs"), err)
		}
	}
	if err := db.InstallSchema(ctx); err != nil {
		return 0, err
	}
	return len(additions), db.migrate(ctx, siteSchema)
}
