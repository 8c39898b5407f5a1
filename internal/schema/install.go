package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/internal/database"
)

// Table is one of the plugin's or the worker's, by its short name. Each of its columns and indexes starts a line, and goes on further indented.
type Table struct{ Name, Columns string }

// Parts returns the definitions of its columns and indexes, in order.
func (t Table) Parts() []string {
	return strings.Split(strings.ReplaceAll(strings.TrimSpace(t.Columns), "\n\t\t\t", " "), ",\n\t\t")
}

func (t Table) creation(db *database.DB) string {
	return `CREATE TABLE IF NOT EXISTS ` + db.Table(t.Name) + ` (` + t.Columns + `) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci`
}

// Install creates those of the plugin's tables that are missing. It never alters one that exists.
func Install(ctx context.Context, db *database.DB) error {
	// The plugin installs its tables only when jobs is missing. With jobs last, it finishes an interrupted run.
	for _, table := range slices.Concat(PluginEngineTables, PluginQueueTables) {
		if _, err := db.Pool().ExecContext(ctx, table.creation(db)); err != nil {
			return fmt.Errorf("create table %s: %w", db.Table(table.Name), err)
		}
	}
	return nil
}

// CheckShortNames refuses a misspelled name, which would else leave the table under its default name without a word.
func CheckShortNames(renamed map[string]string) error {
	var known []string
	for _, table := range slices.Concat(PluginQueueTables, PluginEngineTables) {
		known = append(known, table.Name)
	}
	for short := range renamed {
		if !slices.Contains(known, short) {
			return advice.With(fmt.Errorf("there is no table %q to rename", short), "choose from: "+strings.Join(slices.Sorted(slices.Values(known)), ", "))
		}
	}
	return nil
}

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
// A site without Queuety gets only the tables that events and actions need.
func Upgrade(ctx context.Context, db *database.DB) (int, error) {
	if LacksQueuety(ctx, db) {
		return 0, Migrate(ctx, db, OfHooks)
	}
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
