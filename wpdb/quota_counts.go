package wpdb

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Tallies returns those of the meters that have one. Each comes from a single statement, so that no attempt can end unseen between the two tables.
func (r Reader) Tallies(ctx context.Context, meters []rows.Meter) (map[rows.Meter]rows.Tally, error) {
	tallies := make(map[rows.Meter]rows.Tally, len(meters))
	for chunk := range slices.Chunk(meters, LongestList) {
		list := meterList(chunk)
		query := `SELECT meter, series, spent, IFNULL(TIMESTAMPDIFF(MICROSECOND, ended_at, UTC_TIMESTAMP(6)), 0) * 1000, ` + heldFor + `, ` + turnOf + `, 0
				FROM ` + r.db.table("worker_quota_keys") + ` FORCE INDEX (PRIMARY) WHERE meter IN ` + list + `
			UNION ALL SELECT meter, 0, SUM(units), 0, 0, 0, COUNT(*)
				FROM ` + r.db.table("worker_quota_running") + ` FORCE INDEX (idx_meter) WHERE meter IN ` + list + ` GROUP BY meter`
		var meter rows.Meter
		var read rows.Tally
		err := r.each(ctx, query, nil, func(row *sql.Rows) error {
			err := row.Scan((*string)(&meter), &read.Series, &read.Spent, (*int64)(&read.SinceEnd), (*int64)(&read.HeldFor), &read.TurnOf, &read.Jobs)
			tally := tallies[meter]
			if read.Jobs > 0 {
				tally.Jobs, tally.Units = read.Jobs, read.Spent
			} else {
				tally.Series, tally.Spent, tally.SinceEnd = read.Series, read.Spent, read.SinceEnd
				tally.HeldFor, tally.TurnOf = read.HeldFor, read.TurnOf
			}
			tallies[meter] = tally
			return err
		})
		if err != nil {
			return nil, wrap(err, "read the use of quotas")
		}
	}
	return tallies, nil
}

// Spends answers each query with at most that many steps, oldest first, for one seek in an index.
func (r Reader) Spends(ctx context.Context, queries []rows.SpendQuery, most int) (map[rows.SpendQuery][]rows.Spend, error) {
	spends := map[rows.SpendQuery][]rows.Spend{}
	const cutoff = `UTC_TIMESTAMP(6) - INTERVAL ? MICROSECOND`
	branch := `(SELECT ?, spent - units, spent, TIMESTAMPDIFF(MICROSECOND, ` + cutoff + `, ended_at) * 1000
		FROM ` + r.db.table("worker_quota_spends") + ` FORCE INDEX (PRIMARY)
		WHERE series = ? AND ended_at > ` + cutoff + ` ORDER BY ended_at, spent LIMIT ?)`
	// The cost of planning a union grows faster than its length.
	for chunk := range slices.Chunk(queries, 50) {
		var args []any
		for i, q := range chunk {
			args = append(args, i, q.Window.Microseconds(), q.Series, q.Window.Microseconds(), most)
		}
		err := r.each(ctx, branch+strings.Repeat(` UNION ALL `+branch, len(chunk)-1), args, func(row *sql.Rows) error {
			var i int
			var spend rows.Spend
			err := row.Scan(&i, &spend.Before, &spend.After, &spend.LeavesIn)
			spends[chunk[i]] = append(spends[chunk[i]], spend)
			return err
		})
		if err != nil {
			return nil, wrap(err, "read the past use of quotas")
		}
	}
	for steps := range maps.Values(spends) {
		slices.SortFunc(steps, func(a, b rows.Spend) int { return int(a.After - b.After) })
	}
	return spends, nil
}

// BusyMeters returns some of those from first through last that are held or were in use within a time: the held, the running, then the latest.
func (r Reader) BusyMeters(ctx context.Context, first, last rows.Meter, within time.Duration, most int) (meters []rows.Meter, err error) {
	err = sqlx.SelectContext(ctx, r.q, &meters, `SELECT meter FROM (
			SELECT meter, IF(held_until > UTC_TIMESTAMP(6), held_until, ended_at) AS busy_until
				FROM `+r.db.table("worker_quota_keys")+` WHERE meter BETWEEN ? AND ?
			UNION ALL SELECT meter, UTC_TIMESTAMP(6) FROM `+r.db.table("worker_quota_running")+` WHERE meter BETWEEN ? AND ?) used
		WHERE busy_until > UTC_TIMESTAMP(6) - INTERVAL ? MICROSECOND GROUP BY meter ORDER BY MAX(busy_until) DESC LIMIT ?`,
		[]byte(first), []byte(last), []byte(first), []byte(last), within.Microseconds(), most)
	return meters, wrap(err, "list the keys of a quota")
}
