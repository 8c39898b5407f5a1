package admin

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// PurgeQuery says which log rows are old enough to delete.
type PurgeQuery struct {
	Age time.Duration
	// Declared are the limits in today's code, which no worker may have stored yet.
	Declared []rows.Rule
}

// purgeStep is the most rows that one transaction deletes.
const purgeStep = 500

// sweep describes one walk over the old rows of a table.
type sweep struct {
	table string
	// index leads from the condition to the rows in the order of the time column.
	index, condition, timeColumn string
	// unneeded returns those of the rows that nothing needs any more.
	unneeded func(ctx context.Context, from database.Reader, ids []int64) ([]int64, error)
}

// PurgeJobs deletes the jobs that completed longer ago than age and that nothing needs.
// It returns how many it deleted, also with an error.
func PurgeJobs(ctx context.Context, db *database.DB, age time.Duration) (int64, error) {
	// A site that was set up by an old release of the plugin has no such tables.
	_, err := db.Pool().ExecContext(ctx, `SELECT 1 FROM `+db.Table("state_machines")+`, `+db.Table("state_machine_events")+` LIMIT 0`)
	hasMachines := err == nil
	if !hasMachines && database.ErrorNumber(err) != database.CodeNoTable {
		return 0, fmt.Errorf("look for state machines: %w", err)
	}
	return purge(ctx, db, age, sweep{
		table: "jobs", index: "idx_status_completed", condition: `status = 'completed'`, timeColumn: "completed_at",
		unneeded: func(ctx context.Context, from database.Reader, ids []int64) ([]int64, error) {
			return unneededJobs(ctx, from, ids, age, hasMachines)
		},
	})
}

// PurgeLogs deletes the old log rows that nothing needs. It returns how many it deleted, also with an error.
func PurgeLogs(ctx context.Context, db *database.DB, query PurgeQuery) (int64, error) {
	return purge(ctx, db, query.Age, sweep{
		table: "logs", index: "idx_created", condition: `TRUE`, timeColumn: "created_at",
		unneeded: func(ctx context.Context, from database.Reader, ids []int64) ([]int64, error) {
			return unneededLogs(ctx, from, ids, query)
		},
	})
}

// LoggedHandlers returns the names in the logs table. It reads one index entry for each.
func LoggedHandlers(ctx context.Context, db *database.DB) (names []string, err error) {
	err = db.Pool().SelectContext(ctx, &names, `SELECT DISTINCT handler FROM `+db.Table("logs"))
	return names, database.Wrap(err, "list the handlers in the log")
}

// place is a row's position in a sweep's index.
type place struct {
	time string
	id   int64
}

func purge(ctx context.Context, db *database.DB, age time.Duration, sw sweep) (deleted int64, err error) {
	// The cutoff stays where it is, so that the walk ends however busy the site is.
	var cutoff string
	err = db.Pool().GetContext(ctx, &cutoff, `SELECT CAST(NOW() - INTERVAL ? SECOND AS CHAR)`, policy.WholeSeconds(age))
	for after := (place{time: "1000-01-01 00:00:00"}); err == nil; {
		began := time.Now()
		var ids []int64
		var step int64
		if ids, after, err = oldRows(ctx, db, sw, after, cutoff); err == nil && len(ids) > 0 {
			step, err = deleteUnneeded(ctx, db, sw, ids, cutoff)
		}
		if deleted += step; len(ids) < purgeStep {
			break
		}
		// A rest as long as the step leaves the server at least half of the time, and slows down when it does.
		timing.Sleep(ctx, time.Since(began))
	}
	if database.ErrorNumber(err) == database.CodeNoIndex {
		err = fmt.Errorf("%w; run `queuety-worker schema upgrade` to add it", err)
	}
	return deleted, database.Wrap(err, "purge %s", db.TableName(sw.table))
}

// oldRows reads the next step's ids from the index alone. Going on from a place steps over the rows that are kept.
func oldRows(ctx context.Context, db *database.DB, sw sweep, after place, cutoff string) (ids []int64, last place, err error) {
	query := fmt.Sprintf(`SELECT id, CAST(%[1]s AS CHAR) FROM %[2]s FORCE INDEX (%[3]s)
		WHERE %[4]s AND %[1]s < ? AND (%[1]s > ? OR (%[1]s = ? AND id > ?)) ORDER BY %[1]s, id LIMIT ?`,
		sw.timeColumn, db.Table(sw.table), sw.index, sw.condition)
	err = db.Each(ctx, query, []any{cutoff, after.time, after.time, after.id, purgeStep}, func(row *sql.Rows) error {
		err := row.Scan(&last.id, &last.time)
		ids = append(ids, last.id)
		return err
	})
	return ids, last, err
}

// deleteUnneeded skips the rows that someone has locked, be it another purge or a retry, and checks the others under their locks.
func deleteUnneeded(ctx context.Context, db *database.DB, sw sweep, ids []int64, cutoff string) (int64, error) {
	tx, err := db.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer tx.End()
	var locked []int64
	err = tx.SelectContext(ctx, &locked, `SELECT id FROM `+db.Table(sw.table)+` FORCE INDEX (PRIMARY) WHERE id IN `+database.IDList(ids)+`
		AND `+sw.condition+` AND `+sw.timeColumn+` < ? FOR UPDATE SKIP LOCKED`, cutoff)
	if err != nil || len(locked) == 0 {
		return 0, err
	}
	unneeded, err := sw.unneeded(ctx, tx, locked)
	if err != nil || len(unneeded) == 0 {
		return 0, err
	}
	// Given a list that covers much of the table, a DELETE scans it whatever the hint, and waits for others' rows. A join does not.
	chosen := `(SELECT ` + strings.ReplaceAll(strings.Trim(database.IDList(unneeded), "()"), ",", ` AS id UNION ALL SELECT `) + ` AS id)`
	_, err = tx.ExecContext(ctx, `DELETE doomed FROM `+chosen+` chosen
		STRAIGHT_JOIN `+db.Table(sw.table)+` doomed FORCE INDEX (PRIMARY) ON doomed.id = chosen.id`)
	if err != nil {
		return 0, err
	}
	if err := tx.Commit(ctx); err != nil {
		return 0, err
	}
	return int64(len(unneeded)), nil
}
