package schema

import (
	"context"
	"fmt"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// AddedInV013 are the parts of the jobs table that the plugin never adds to a table that exists.
var AddedInV013 = []struct{ probe, Addition string }{
	{"concurrency_group FROM %s", "COLUMN concurrency_group VARCHAR(191) NULL AFTER batch_id"},
	{"concurrency_limit FROM %s", "COLUMN concurrency_limit SMALLINT UNSIGNED NULL AFTER concurrency_group"},
	{"cost_units FROM %s", "COLUMN cost_units INT UNSIGNED NOT NULL DEFAULT 1 AFTER concurrency_limit"},
	{"1 FROM %s USE INDEX (idx_queue_claim)", "INDEX idx_queue_claim (queue, status, priority, id, available_at)"},
	{"1 FROM %s USE INDEX (idx_status_completed)", "INDEX idx_status_completed (status, completed_at)"},
	{"1 FROM %s USE INDEX (idx_handler_status)", "INDEX idx_handler_status (handler, status)"},
	{"1 FROM %s USE INDEX (idx_group_status)", "INDEX idx_group_status (concurrency_group, status)"},
}

// Upgrade gives a jobs table from before Queuety 0.13 the columns and indexes that it lacks, keeping its rows,
// creates any missing table, and migrates the worker's own. It returns how many columns and indexes it added.
func Upgrade(ctx context.Context, db *database.DB) (int, error) {
	var additions []string
	for _, part := range AddedInV013 {
		_, err := db.Pool().ExecContext(ctx, `SELECT `+fmt.Sprintf(part.probe, db.Table("jobs"))+` LIMIT 0`)
		if number := database.ErrorNumber(err); number == database.CodeNoColumn || number == database.CodeNoIndex {
			additions = append(additions, "ADD "+part.Addition)
		} else if number == database.CodeNoTable {
			return 0, missingTable(db, "jobs")
		} else if err != nil {
			return 0, fmt.Errorf("look at the table %s: %w", db.TableName("jobs"), err)
		}
	}
	if len(additions) > 0 {
		if _, err := db.Pool().ExecContext(ctx, `ALTER TABLE `+db.Table("jobs")+` `+strings.Join(additions, ", ")); err != nil {
			return 0, fmt.Errorf("upgrade the table %s: %w", db.TableName("jobs"), err)
		}
	}
	if err := Install(ctx, db); err != nil {
		return 0, err
	}
	return len(additions), Migrate(ctx, db, OfSite)
}
