// Package schema knows the plugin's tables and the worker's own, and checks, creates, migrates and drops them.
package schema

import (
	"context"
	"errors"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// Check explains what is wrong if the plugin's tables are missing or too old.
func Check(ctx context.Context, db *database.DB) error {
	for _, need := range []struct{ table, columns, index string }{
		{"jobs", "concurrency_group, concurrency_limit, cost_units", "idx_queue_claim, idx_handler_status, idx_group_status"},
		{"logs", "id", "idx_job, idx_handler, idx_created"},
		{"queue_states", "paused", "PRIMARY"},
		{"workflows", "status", "PRIMARY"},
		{"batches", "pending_jobs", "PRIMARY"},
		{"locks", "owner", "PRIMARY"},
		{"webhooks", "url", "PRIMARY"},
	} {
		_, err := db.Pool().ExecContext(ctx,
			`SELECT `+need.columns+` FROM `+db.Table(need.table)+` USE INDEX (`+need.index+`) LIMIT 0`)
		switch number := database.ErrorNumber(err); {
		case number == database.CodeNoTable && LacksQueuety(ctx, db):
			return fmt.Errorf("the site has no Queuety, and so no jobs: the table %s %w; activate the plugin or run `queuety-worker schema install`. "+
				"Events and actions need neither: see `hook list`, and work with --cron and --action-scheduler", db.TableName(need.table), ErrNoTable)
		case number == database.CodeNoTable:
			return missingTable(db, need.table)
		case number == database.CodeNoColumn || number == database.CodeNoIndex:
			return fmt.Errorf("the table %s lacks a column or an index that Queuety has had since v0.13 (%w); "+
				"run `queuety-worker schema upgrade` to add it",
				db.TableName(need.table), err)
		case err != nil:
			return fmt.Errorf("check the table %s: %w", db.TableName(need.table), err)
		}
	}
	return nil
}

// ErrNoTable reports that one of the plugin's tables is missing.
var ErrNoTable = errors.New("does not exist")

func missingTable(db database.Reader, short string) error {
	return fmt.Errorf("the table %s %w; check the table prefix, or create Queuety's tables "+
		"by activating the plugin or with `queuety-worker schema install`", db.TableName(short), ErrNoTable)
}

// CheckGrants explains what is wrong if the user could not write a job's result. Any other trouble may pass, and is left to the work.
func CheckGrants(ctx context.Context, db *database.DB) error {
	probes := []string{
		`UPDATE ` + db.Table("jobs") + ` SET attempts = attempts WHERE FALSE`,
		`UPDATE ` + db.Table("batches") + ` SET pending_jobs = pending_jobs WHERE FALSE`,
		`INSERT INTO ` + db.Table("logs") + ` (handler, event) SELECT '', 'debug' FROM DUAL WHERE FALSE`,
		`DELETE FROM ` + db.Table("worker_claims") + ` WHERE FALSE`,
	}
	for _, probe := range probes {
		if _, err := db.Pool().ExecContext(ctx, probe); database.ErrorNumber(err) == database.CodeTableDenied {
			return fmt.Errorf("the database user cannot work jobs: %w; grant it SELECT, INSERT, UPDATE and DELETE", err)
		}
	}
	return nil
}

// DueSince is a job's available_at, which is UTC, in Unix seconds.
const DueSince = `TIMESTAMPDIFF(SECOND, '1970-01-01', available_at)`

// SameJob joins a claim to its job, and not to one that took the id after a truncation.
const SameJob = `claim.job_id = job.id AND claim.job_created = IFNULL(TO_SECONDS(job.created_at), 0)`
