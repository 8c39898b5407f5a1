package wpdb

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const (
	serialIDColumn = "id bigint unsigned NOT NULL AUTO_INCREMENT PRIMARY KEY"
	insertTimeType = "datetime NOT NULL DEFAULT CURRENT_TIMESTAMP"
	updateTimeType = insertTimeType + " ON UPDATE CURRENT_TIMESTAMP"
)

// pluginTable describes one of the plugin's tables, with columns and indexes in the plugin's order.
type pluginTable struct {
	short   string
	columns []string
	indexes []string
}

// InstallSchema creates those of the plugin's tables that are missing. It never alters one that exists.
func (db *DB) InstallSchema(ctx context.Context) error {
	// The plugin installs its tables only when jobs is missing. With jobs last, it finishes an interrupted run.
	for _, table := range slices.Concat(pluginEngineTables, pluginQueueTables) {
		name := db.table(table.short)
		if _, err := db.pool.ExecContext(ctx, table.createStatement(name)); err != nil {
			return fmt.Errorf("create table %s: %w", name, err)
		}
	}
	return nil
}

func (t pluginTable) createStatement(quotedName string) string {
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci",
		quotedName, strings.Join(slices.Concat(t.columns, t.indexes), ", "))
}

// checkShortNames refuses a misspelled name, which would else leave the table under its default name without a word.
func checkShortNames(renamed map[string]string) error {
	var known []string
	for _, table := range slices.Concat(pluginQueueTables, pluginEngineTables) {
		known = append(known, table.short)
	}
	for short := range renamed {
		if !slices.Contains(known, short) {
			return fmt.Errorf("there is no table %q to rename; choose from: %s", short, strings.Join(slices.Sorted(slices.Values(known)), ", "))
		}
	}
	return nil
}
