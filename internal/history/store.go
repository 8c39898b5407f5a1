package history

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// The history keeps each run for KeptDays, but only the last KeptSuccesses of a hook.
const (
	KeptDays      = 7
	KeptSuccesses = 1000
)

const columns = `token, claim, worker_id, kind, hook, group_name, action_id, attempt, free_retries, outcome, due_at, started_at, ended_at,
	waited_for, error_class, error, trace, arguments, plugin, printed, memory_kb`

// Write stores runs, or brings their rows up to date. A retry that is there already stays as it is, since it may have started.
func Write(ctx context.Context, tx *database.Tx, runs []Run) error {
	into := tx.Table("worker_runs") + ` (` + columns + `)`
	waiting, started := database.Insert{Into: into, OnConflict: `id = id`}, database.Insert{Into: into, OnConflict: `
		claim = VALUES(claim), worker_id = VALUES(worker_id), action_id = VALUES(action_id), outcome = VALUES(outcome),
		started_at = VALUES(started_at), ended_at = VALUES(ended_at), waited_for = VALUES(waited_for), error_class = VALUES(error_class),
		error = VALUES(error), trace = VALUES(trace), plugin = VALUES(plugin), printed = VALUES(printed), memory_kb = VALUES(memory_kb)`}
	short := func(text string) string { return database.FitText(text, database.ClassBytes) }
	long := func(text string) string { return database.FitText(text, database.TextBytes) }
	for _, r := range runs {
		insert := &started
		if r.Outcome == Waiting {
			insert = &waiting
		}
		insert.Add(`(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)`, r.Token, r.Claim, r.WorkerID, string(r.Kind), short(r.Hook), short(r.Group),
			r.ActionID, r.Attempt, r.FreeRetries, string(r.Outcome), stored(r.DueAt), stored(r.StartedAt), stored(r.EndedAt), long(r.WaitedFor),
			short(r.Failure.Class), long(r.Failure.Message), long(r.Failure.Trace), r.Arguments, short(r.Plugin), long(r.Printed), r.MemoryKB)
	}
	_, err := started.Exec(ctx, tx)
	if err == nil {
		_, err = waiting.Exec(ctx, tx)
	}
	return database.Wrap(err, "write the history of runs")
}

func stored(at time.Time) any {
	if at.IsZero() {
		return nil
	}
	return at.UTC().Format("2006-01-02 15:04:05.000")
}

// Read returns the runs that the end of a query picks, from its WHERE on.
func Read(ctx context.Context, db database.Reader, where string, args ...any) (runs []*Run, err error) {
	err = db.Each(ctx, `SELECT id, `+columns+` FROM `+db.Table("worker_runs")+` `+where, args, func(row *sql.Rows) error {
		var r Run
		var due, started, ended sql.NullTime
		err := row.Scan(&r.ID, &r.Token, &r.Claim, &r.WorkerID, &r.Kind, &r.Hook, &r.Group, &r.ActionID, &r.Attempt, &r.FreeRetries, &r.Outcome,
			&due, &started, &ended, &r.WaitedFor, &r.Failure.Class, &r.Failure.Message, &r.Failure.Trace, &r.Arguments, &r.Plugin, &r.Printed, &r.MemoryKB)
		r.DueAt, r.StartedAt, r.EndedAt = due.Time, started.Time, ended.Time
		runs = append(runs, &r)
		return err
	})
	return runs, database.Wrap(err, "read the history of runs")
}

// Trim deletes the runs that are too old, and the older successes of those hooks.
func Trim(ctx context.Context, db *database.DB, hooks []string) error {
	for _, hook := range hooks {
		const successes = `hook = ? AND outcome = 'succeeded'`
		var last int64
		err := db.Pool().GetContext(ctx, &last, `SELECT IFNULL((SELECT id FROM `+db.Table("worker_runs")+` WHERE `+successes+`
			ORDER BY id DESC LIMIT 1 OFFSET ?), 0)`, hook, KeptSuccesses)
		if last > 0 {
			err = db.Prune(ctx, "worker_runs", "id", successes+` AND id <= ?`, hook, last)
		}
		if err != nil {
			return database.Wrap(err, "trim the history of %s", hook)
		}
	}
	return db.Prune(ctx, "worker_runs", "ended_at", fmt.Sprintf(`ended_at < UTC_TIMESTAMP() - INTERVAL %d DAY`, KeptDays))
}
