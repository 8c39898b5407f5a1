package schema

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// distinctiveColumns are the columns by which the tables that the commands use are known under any name.
var distinctiveColumns = map[string][]string{
	"jobs":         {"handler", "payload", "max_attempts", "available_at"},
	"logs":         {"job_id", "event", "memory_peak_kb", "error_trace"},
	"queue_states": {"queue", "paused", "paused_at"},
	"workflows":    {"state", "current_step", "total_steps"},
	"batches":      {"pending_jobs", "failed_job_ids"},
	"locks":        {"lock_key", "owner", "acquired_at"},
}

// Lookalikes returns the site's tables that are built like one of the plugin's, but have neither its name here nor
// its usual one, as pairs such as jobs=wp_tasks. They are copies, or else the site has renamed its tables.
func Lookalikes(ctx context.Context, db *database.DB) (pairs []string, err error) {
	var all []string
	if err := db.Pool().SelectContext(ctx, &all, `SHOW TABLES`); err != nil {
		return nil, database.Wrap(err, "list the tables")
	}
	exists := map[string]bool{}
	for _, name := range all {
		exists[strings.ToLower(name)] = true
	}
	var ours []any
	for _, name := range all {
		if prefix := sitePrefix(strings.ToLower(name), exists); prefix == "" || strings.EqualFold(prefix, db.Prefix()) {
			ours = append(ours, name)
		}
	}
	if len(ours) == 0 {
		return nil, nil
	}

	columns := map[string][]string{}
	query := `SELECT table_name, column_name FROM information_schema.columns
		WHERE table_schema = DATABASE() AND table_name IN (?` + strings.Repeat(", ?", len(ours)-1) + `)`
	err = db.Each(ctx, query, ours, func(row *sql.Rows) error {
		var table, column string
		err := row.Scan(&table, &column)
		columns[table] = append(columns[table], column)
		return err
	})
	for _, short := range slices.Sorted(maps.Keys(distinctiveColumns)) {
		for _, table := range slices.Sorted(maps.Keys(columns)) {
			differs := slices.ContainsFunc(distinctiveColumns[short], func(column string) bool { return !slices.Contains(columns[table], column) })
			if !differs && !strings.EqualFold(table, db.TableName(short)) && !strings.EqualFold(table, db.Prefix()+"queuety_"+short) {
				pairs = append(pairs, short+"="+table)
			}
		}
	}
	return pairs, database.Wrap(err, "read the tables' columns")
}

// sitePrefix returns the prefix of the WordPress site that a table belongs to, if any. A database may hold many.
func sitePrefix(table string, exists map[string]bool) string {
	prefix := table
	for prefix != "" && (!exists[prefix+"options"] || !exists[prefix+"posts"]) {
		prefix = prefix[:len(prefix)-1]
	}
	return prefix
}
