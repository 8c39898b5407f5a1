package wpdb

import (
	"context"
	"errors"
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
		{"locks", "owner", "PRIMARY"},
		{"webhooks", "url", "PRIMARY"},
	} {
		_, err := db.pool.ExecContext(ctx,
			`SELECT `+need.columns+` FROM `+db.table(need.table)+` USE INDEX (`+need.index+`) LIMIT 0`)
		switch number := errorNumber(err); {
		case number == errNoTable:
			return db.missingTable(need.table)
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

// ErrNoTable is of no use outside this module.
var ErrNoTable = errors.New("does not exist")

func (db *DB) missingTable(short string) error {
	return fmt.Errorf("the table %s %w; check the table prefix, or create Queuety's tables "+
		"by activating the plugin or with `queuety-worker schema install`", db.tableName(short), ErrNoTable)
}

// CheckGrants explains what is wrong if the user could not write a job's result. Any other trouble may pass, and is left to the work.
func (s *Store) CheckGrants(ctx context.Context) error {
	probes := []string{
		`UPDATE ` + s.db.table("jobs") + ` SET attempts = attempts WHERE FALSE`,
		`UPDATE ` + s.db.table("batches") + ` SET pending_jobs = pending_jobs WHERE FALSE`,
		`INSERT INTO ` + s.db.table("logs") + ` (handler, event) SELECT '', 'debug' FROM DUAL WHERE FALSE`,
		`DELETE FROM ` + s.db.table("worker_claims") + ` WHERE FALSE`,
	}
	for _, probe := range probes {
		if _, err := s.db.pool.ExecContext(ctx, probe); errorNumber(err) == errTableDenied {
			return fmt.Errorf("the database user cannot work jobs: %w; grant it SELECT, INSERT, UPDATE and DELETE", err)
		}
	}
	return nil
}
