package admin

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/actions"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/history"
)

const (
	isFailure = `outcome IN ('failed', 'stopped', 'lost')`
	aDayAgo   = `UTC_TIMESTAMP() - INTERVAL 1 DAY`
)

func (all *Hooks) readHistory(ctx context.Context, db *database.DB) error {
	runs := db.Table("worker_runs")
	// The server skips through the index, from the newest run of one hook and outcome to the next.
	query := `SELECT run.id, run.hook, kind, plugin, run.outcome, started_at, ended_at
		FROM (SELECT MAX(id) AS id FROM ` + runs + ` GROUP BY hook, outcome) newest STRAIGHT_JOIN ` + runs + ` run ON run.id = newest.id ORDER BY run.id`
	err := db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var run history.Run
		var started, ended sql.NullTime
		err := row.Scan(&run.ID, &run.Hook, &run.Kind, &run.Plugin, &run.Outcome, &started, &ended)
		h := all.of(run.Hook, run.Kind)
		h.Plugin, run.StartedAt, run.EndedAt = cmp.Or(run.Plugin, h.Plugin), started.Time, ended.Time
		if run.Outcome == history.Succeeded {
			h.SucceededAt = run.EndedAt
		}
		if ended.Valid && (h.Last == nil || !run.EndedAt.Before(h.Last.EndedAt)) {
			h.Last = &run
		}
		return err
	})
	if err == nil {
		all.lines, err = countLines[history.Kind](ctx, db, "kind")
	}
	if err != nil {
		return database.Wrap(err, "read the last runs")
	}

	query = `SELECT hook, kind, group_name, state, COUNT(*), MIN(due_at) FROM (
		SELECT hook, kind, group_name, due_at, CASE WHEN outcome = 'running' THEN 'running' WHEN outcome <> 'waiting' THEN 'failed'
			WHEN due_at <= UTC_TIMESTAMP(3) THEN 'due' ELSE 'later' END AS state
		FROM ` + runs + ` run FORCE INDEX (idx_outcome) WHERE outcome IN ('waiting', 'running', 'failed', 'stopped', 'lost')
			AND (ended_at IS NULL OR ended_at > ` + aDayAgo + `) AND (outcome <> 'running' OR ` + fleet.IsAlive(db, "run.worker_id") + `)
		) recent GROUP BY hook, kind, group_name, state`
	return database.Wrap(db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var name, group, state string
		var kind history.Kind
		var count int64
		var due sql.NullTime
		err := row.Scan(&name, &kind, &group, &state, &count, &due)
		switch h := all.of(name, kind); state {
		case "running":
			h.Running += count
		case "failed":
			h.Failures += count
		case "due":
			h.addDue(count, due.Time, group)
		default:
			h.addLater(due.Time)
		}
		return err
	}), "count the recent runs")
}

func actionsTable(db *database.DB) string {
	return database.QuoteName(db.Prefix() + "actionscheduler_actions")
}

// pendingActions are those of one hook in one group. An action may have no time, which makes it due.
type pendingActions struct {
	hook, group string
	count       int64
	first       time.Time
}

// countActions reads no more than most of the pending actions that the end of a query picks.
func countActions(ctx context.Context, db *database.DB, most int64, pick string, args ...any) (found []pendingActions, sum int64, err error) {
	query := `SELECT name, IFNULL(slug, ''), n, first FROM (
		SELECT CAST(hook AS BINARY) AS name, group_id, COUNT(*) AS n, MIN(TIMESTAMPDIFF(SECOND, '1970-01-01', scheduled_date_gmt)) AS first
		FROM (SELECT hook, group_id, scheduled_date_gmt FROM ` + actionsTable(db) + ` WHERE status = 'pending' AND ` + pick + ` LIMIT ?) picked
		GROUP BY name, group_id) counted LEFT JOIN ` + database.QuoteName(db.Prefix()+"actionscheduler_groups") + ` USING (group_id)`
	err = db.Each(ctx, query, append(args, most), func(row *sql.Rows) error {
		var one pendingActions
		var first *int64
		err := row.Scan(&one.hook, &one.group, &one.count, &first)
		if first != nil {
			one.first = time.Unix(*first, 0).UTC()
		}
		found, sum = append(found, one), sum+one.count
		return err
	})
	return found, sum, database.Wrap(err, "count the pending actions")
}

// actionSample is how many actions are read to learn the names of their hooks, and how far each hook is counted behind a flood.
const actionSample = 10_000

// readActions reads no completed action, and its cost stops growing with the pending ones.
func (all *Hooks) readActions(ctx context.Context, db *database.DB) error {
	const isDue, inOrder = `scheduled_date_gmt <= ?`, ` ORDER BY scheduled_date_gmt`
	now := all.Now.Format(time.DateTime)
	later, _, err := countActions(ctx, db, actionSample, `scheduled_date_gmt > ?`+inOrder, now)
	if err != nil {
		return err
	}
	for _, one := range later {
		if one.hook != actions.FenceHook {
			all.of(one.hook, history.Action).addLater(one.first)
		}
	}
	due, sum, err := countActions(ctx, db, MostCounted, isDue+inOrder, now)
	if err == nil && sum == MostCounted {
		due, err = all.countBehindFlood(ctx, db, due)
	}
	for _, one := range due {
		all.of(one.hook, history.Action).addDue(one.count, one.first, one.group)
	}
	return err
}

// countBehindFlood takes a count that has stopped, and counts one by one the hooks that have little or no part in it.
func (all *Hooks) countBehindFlood(ctx context.Context, db *database.DB, due []pendingActions) ([]pendingActions, error) {
	now := all.Now.Format(time.DateTime)
	newest, _, err := countActions(ctx, db, actionSample, `scheduled_date_gmt <= ? ORDER BY scheduled_date_gmt DESC`, now)
	for _, one := range slices.Concat(newest, due) {
		all.of(one.hook, history.Action)
	}
	counted := map[string]int64{}
	for _, one := range due {
		counted[one.hook] += one.count
	}
	for _, h := range all.byKey {
		if h.MoreDue = h.Kind == history.Action && counted[h.Name] >= actionSample; err != nil || h.Kind != history.Action || h.MoreDue {
			continue
		}
		var own []pendingActions
		own, counted[h.Name], err = countActions(ctx, db, actionSample, `hook = ? AND scheduled_date_gmt <= ?`, h.Name, now)
		due = append(slices.DeleteFunc(due, func(one pendingActions) bool { return one.hook == h.Name }),
			slices.DeleteFunc(own, func(one pendingActions) bool { return one.hook != h.Name })...)
		h.MoreDue = counted[h.Name] == actionSample
	}
	return due, err
}

// CountFailedActions counts those of the last day in Action Scheduler's own table, whoever ran them.
func CountFailedActions(ctx context.Context, db *database.DB) (failed int64, err error) {
	err = db.Pool().GetContext(ctx, &failed, `SELECT COUNT(*) FROM (SELECT 1 FROM `+actionsTable(db)+`
		WHERE status = 'failed' AND last_attempt_gmt > `+aDayAgo+` LIMIT ?) counted`, MostCounted)
	if database.IsTableFault(err) {
		return 0, nil
	}
	return failed, database.Wrap(err, "count the failed actions")
}
