package wpdb

import (
	"context"
	"fmt"
)

// CheckSchema explains what is wrong if the plugin's tables are missing or too old.
func (db *DB) CheckSchema(ctx context.Context) error {
	for _, need := range []struct{ table, columns, index string }{
		{"jobs", "concurrency_group, concurrency_limit, cost_units", "idx_queue_claim, idx_handler_status, idx_group_status"},
		{"logs", "id", "idx_job, idx_handler, idx_created"},
		{"queue_states", "paused", "PRIMARY"},
		{"workflows", "status", "PRIMARY"},
		{"batches", "pending_jobs", "PRIMARY"},
		{"webhooks", "url", "PRIMARY"},
	} {
		_, err := db.pool.ExecContext(ctx,
			`SELECT `+need.columns+` FROM `+db.table(need.table)+` USE INDEX (`+need.index+`) LIMIT 0`)
		switch number := errorNumber(err); {
		case number == errNoTable:
			return fmt.Errorf("the table %s does not exist; check the table prefix, or create Queuety's tables "+
				"by activating the plugin or with `queuety-worker schema install`", db.tableName(need.table))
		case number == errNoColumn || number == errNoIndex:
			return fmt.Errorf("the table %s lacks a column or an index that Queuety has had since v0.13 (%w); "+
				"run `queuety-worker schema upgrade` to add it",
				db.tableName(need.table), err)
		case err != nil:
			return fmt.Errorf("check the table %s: %w", db.tableName(need.table), err)
		}
	}
	return nil
}
