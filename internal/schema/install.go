package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/internal/database"
)

const (
	serialIDColumn = "id bigint unsigned NOT NULL AUTO_INCREMENT PRIMARY KEY"
	insertTimeType = "datetime NOT NULL DEFAULT CURRENT_TIMESTAMP"
	updateTimeType = insertTimeType + " ON UPDATE CURRENT_TIMESTAMP"
)

// PluginTable describes one of the plugin's tables, with columns and indexes in the plugin's order.
type PluginTable struct {
	Short   string
	Columns []string
	Indexes []string
}

// Install creates those of the plugin's tables that are missing. It never alters one that exists.
func Install(ctx context.Context, db *database.DB) error {
	// The plugin installs its tables only when jobs is missing. With jobs last, it finishes an interrupted run.
	for _, table := range slices.Concat(PluginEngineTables, PluginQueueTables) {
		name := db.Table(table.Short)
		_, err := db.Pool().ExecContext(ctx, `CREATE TABLE IF NOT EXISTS `+name+` (`+strings.Join(slices.Concat(table.Columns, table.Indexes), ", ")+`)
			ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci`)
		if err != nil {
			return fmt.Errorf("create table %s: %w", name, err)
		}
	}
	return nil
}

// CheckShortNames refuses a misspelled name, which would else leave the table under its default name without a word.
func CheckShortNames(renamed map[string]string) error {
	var known []string
	for _, table := range slices.Concat(PluginQueueTables, PluginEngineTables) {
		known = append(known, table.Short)
	}
	for short := range renamed {
		if !slices.Contains(known, short) {
			return advice.With(fmt.Errorf("there is no table %q to rename", short), "choose from: "+strings.Join(slices.Sorted(slices.Values(known)), ", "))
		}
	}
	return nil
}
