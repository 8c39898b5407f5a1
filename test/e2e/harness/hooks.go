package harness

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// AddSchedulerTables gives a database without a site the columns of WordPress's options and Action Scheduler's tables that commands read.
func (e *Env) AddSchedulerTables() {
	e.T.Helper()
	e.Exec(`CREATE TABLE IF NOT EXISTS wp_options (option_name VARCHAR(191) PRIMARY KEY, option_value LONGTEXT)`)
	e.Exec(`CREATE TABLE wp_actionscheduler_groups (group_id SERIAL, slug VARCHAR(255))`)
	e.Exec(`CREATE TABLE wp_actionscheduler_actions (action_id SERIAL, hook VARCHAR(191), status VARCHAR(20), group_id BIGINT UNSIGNED,
		scheduled_date_gmt DATETIME, last_attempt_gmt DATETIME, KEY (status, scheduled_date_gmt), KEY (hook(163), status, scheduled_date_gmt))
		COLLATE utf8mb4_unicode_ci`)
}

// SetEvents makes WP-Cron's schedule one event for each hook, due in that time.
func (e *Env) SetEvents(events map[string]time.Duration) {
	e.T.Helper()
	var entries []string
	now := time.Now()
	for _, hook := range slices.SortedFunc(maps.Keys(events), func(a, b string) int { return cmp.Compare(events[a], events[b]) }) {
		at := now.Add(events[hook]).Unix() + int64(len(entries)) // a time is a key
		entries = append(entries, fmt.Sprintf(`i:%d;a:1:{s:%d:"%s";a:1:{s:32:"%x";a:2:{s:8:"schedule";b:0;s:4:"args";a:0:{}}}}`, at, len(hook), hook, md5.Sum([]byte("a:0:{}"))))
	}
	entries = append(entries, `s:7:"version";i:2;`)
	e.Exec(`REPLACE INTO wp_options (option_name, option_value) VALUES ('cron', ?)`, fmt.Sprintf("a:%d:{%s}", len(entries), strings.Join(entries, "")))
}

// AddActions adds n that are due in that time, to the tables of AddSchedulerTables.
func (e *Env) AddActions(n int, hook, group, status string, in time.Duration) {
	e.T.Helper()
	e.Exec(`INSERT INTO wp_actionscheduler_groups (slug) VALUES (?)`, group)
	e.Exec(`INSERT INTO wp_actionscheduler_actions (hook, status, group_id, scheduled_date_gmt, last_attempt_gmt)
		WITH RECURSIVE step (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM step WHERE n < LEAST(?, 500))
		SELECT ?, ?, (SELECT MAX(group_id) FROM wp_actionscheduler_groups), ?, ? FROM step a, step b LIMIT ?`, n, hook, status, Ago(-in), Ago(-in), n)
}

// AddRuns writes runs to the history and returns their ids. By default a run is an action that has just succeeded, after a second.
func (e *Env) AddRuns(runs ...history.Run) (ids []int64) {
	e.T.Helper()
	db := e.Database()
	defer db.Close()
	require.NoError(e.T, schema.Migrate(e.T.Context(), db, schema.OfHooks))
	for i := range runs {
		r := &runs[i]
		r.Token, r.Kind, r.Outcome, r.Attempt = cmp.Or(r.Token, database.RandomID()), cmp.Or(r.Kind, history.Action), cmp.Or(r.Outcome, history.Succeeded), max(r.Attempt, 1)
		if r.Outcome != history.Waiting && r.Outcome != history.Running {
			r.EndedAt = cmp.Or(r.EndedAt, time.Now())
		}
		if r.Outcome != history.Waiting {
			r.StartedAt = cmp.Or(r.StartedAt, cmp.Or(r.EndedAt, time.Now()).Add(-time.Second))
		}
		r.DueAt = cmp.Or(r.DueAt, r.StartedAt, time.Now().Add(-time.Second))
	}
	require.NoError(e.T, db.Transact(e.T.Context(), func(tx *database.Tx) error { return history.Write(e.T.Context(), tx, runs) }))
	ids = make([]int64, len(runs))
	for i, run := range runs {
		ids[i] = int64(e.Int(`SELECT id FROM wp_queuety_worker_runs WHERE token = ?`, run.Token))
	}
	return ids
}
