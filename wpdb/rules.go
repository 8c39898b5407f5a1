package wpdb

import (
	"context"
	"database/sql"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Rules returns the rate limits that the fleet shares.
func (r Reader) Rules(ctx context.Context) ([]rows.Rule, error) {
	var rules []rows.Rule
	query := `SELECT handler, source, max_runs, window_ms, IFNULL(TIMESTAMPDIFF(MICROSECOND, UTC_TIMESTAMP(3), expires_at), 0),
			IFNULL(further_windows, '')
		FROM ` + r.db.table("worker_limits") + ` WHERE expires_at IS NULL OR expires_at > UTC_TIMESTAMP(3)`
	err := r.each(ctx, query, nil, func(row *sql.Rows) error {
		var rule rows.Rule
		var runs, windowMillis, lifetimeMicros int64
		var further string
		err := row.Scan(&rule.Handler, &rule.Source, &runs, &windowMillis, &lifetimeMicros, &further)
		rule.Limit = policy.NewLimit(runs, time.Duration(min(windowMillis, 1<<42))*time.Millisecond)
		rule.Limit.Further, rule.Lifetime = further, time.Duration(lifetimeMicros)*time.Microsecond
		rules = append(rules, rule)
		return err
	})
	return rules, wrap(err, "read the rate limits")
}

// RulesGiven returns when each stored rule was last given, by its handler and source, as far as that is known.
func (s *Store) RulesGiven(ctx context.Context) (map[rows.Rule]*time.Time, error) {
	given := map[rows.Rule]*time.Time{}
	err := s.each(ctx, `SELECT handler, source, given_at FROM `+s.db.table("worker_limits"), nil, func(row *sql.Rows) error {
		var rule rows.Rule
		var at *time.Time
		err := row.Scan(&rule.Handler, &rule.Source, &at)
		given[rule] = at
		return err
	})
	return given, wrap(err, "read the dates of the rate limits")
}

// SaveRule shares a rule with the fleet. A rule without a usable limit is removed.
func (s *Store) SaveRule(ctx context.Context, rule rows.Rule) error {
	query, args := `DELETE FROM `+s.db.table("worker_limits")+` WHERE handler = ? AND source = ?`, []any{rule.Handler, string(rule.Source)}
	if rule.Limit.Max > 0 {
		query = `REPLACE INTO ` + s.db.table("worker_limits") + ` (handler, source, max_runs, window_ms, further_windows, expires_at)
			VALUES (?, ?, ?, ?, NULLIF(?, ''), UTC_TIMESTAMP(3) + INTERVAL ? MICROSECOND)`
		args = append(args, rule.Limit.Max, rule.Limit.Window.Milliseconds(), rule.Limit.Further, orNull(rule.Lifetime.Microseconds()))
	}
	_, err := s.db.pool.ExecContext(ctx, query, args...)
	return wrap(err, "store the rate limit of %s", rule.Handler)
}
