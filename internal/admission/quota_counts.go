package admission

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Tally is one consistent view of a bucket.
type Tally struct {
	// Spent is the running total of the units of ended attempts. It starts again with each Series,
	// which is random, so that a new total is never compared with the steps of the old one.
	Series, Spent int64
	// SinceEnd is the time since it last grew.
	SinceEnd time.Duration
	// Jobs and Units are those of the attempts that are not known to have ended.
	Jobs, Units int64
	// Hold is nil if there is none.
	Hold *HoldState
	// TurnOf is the worker whose job has a turn in the key, if any has. That job takes TurnUnits, and could start in TurnIn.
	TurnOf, TurnUnits int64
	TurnIn            time.Duration
}

// SpendQuery asks for the oldest steps of a series within a window.
type SpendQuery struct {
	Series int64
	Window time.Duration
}

// Spend is a step of a running total.
type Spend struct {
	Before, After int64
	// LeavesIn is how much longer it is within the window.
	LeavesIn time.Duration
}

// readTallies returns those of the buckets that have one. Each comes from a single statement, so that no attempt can end unseen between the two tables.
func readTallies(ctx context.Context, db database.Reader, buckets []rows.Bucket) (map[rows.Bucket]Tally, error) {
	tallies := make(map[rows.Bucket]Tally, len(buckets))
	for chunk := range slices.Chunk(buckets, database.LongestList) {
		list := bucketList(chunk)
		query := `SELECT meter, series, spent, IFNULL(TIMESTAMPDIFF(MICROSECOND, ended_at, UTC_TIMESTAMP(6)), 0) * 1000, ` + heldFor + `, ` + holdState + `, ` + turnOf + `,
					turn_units, IFNULL(TIMESTAMPDIFF(MICROSECOND, UTC_TIMESTAMP(6), turn_from), 0) * 1000, 0
				FROM ` + db.Table("worker_quota_keys") + ` FORCE INDEX (PRIMARY) WHERE meter IN ` + list + `
			UNION ALL SELECT meter, 0, SUM(units), 0, 0, '', 0, 0, 0, COUNT(*)
				FROM ` + db.Table("worker_quota_running") + ` FORCE INDEX (idx_meter) WHERE meter IN ` + list + ` GROUP BY meter`
		var bucket rows.Bucket
		var read Tally
		var left int64
		var hold sql.RawBytes
		err := db.Each(ctx, query, nil, func(row *sql.Rows) error {
			err := row.Scan((*string)(&bucket), &read.Series, &read.Spent, (*int64)(&read.SinceEnd), &left, &hold,
				&read.TurnOf, &read.TurnUnits, (*int64)(&read.TurnIn), &read.Jobs)
			tally := tallies[bucket]
			if read.Jobs > 0 {
				tally.Jobs, tally.Units = read.Jobs, read.Spent
			} else {
				tally.Series, tally.Spent, tally.SinceEnd = read.Series, read.Spent, read.SinceEnd
				tally.Hold, tally.TurnOf = readHold(bucket, time.Duration(left), hold), read.TurnOf
				tally.TurnUnits, tally.TurnIn = read.TurnUnits, read.TurnIn
			}
			tallies[bucket] = tally
			return err
		})
		if err != nil {
			return nil, database.Wrap(err, "read the use of quotas")
		}
	}
	return tallies, nil
}

// readSpends answers each query with at most that many steps, oldest first, for one seek in an index.
func readSpends(ctx context.Context, db database.Reader, queries []SpendQuery, most int) (map[SpendQuery][]Spend, error) {
	spends := map[SpendQuery][]Spend{}
	const cutoff = `UTC_TIMESTAMP(6) - INTERVAL ? MICROSECOND`
	branch := `(SELECT ?, spent - units, spent, TIMESTAMPDIFF(MICROSECOND, ` + cutoff + `, ended_at) * 1000
		FROM ` + db.Table("worker_quota_spends") + ` FORCE INDEX (PRIMARY)
		WHERE series = ? AND ended_at > ` + cutoff + ` ORDER BY ended_at, spent LIMIT ?)`
	// The cost of planning a union grows faster than its length.
	for chunk := range slices.Chunk(queries, 50) {
		var args []any
		for i, q := range chunk {
			args = append(args, i, q.Window.Microseconds(), q.Series, q.Window.Microseconds(), most)
		}
		err := db.Each(ctx, branch+strings.Repeat(` UNION ALL `+branch, len(chunk)-1), args, func(row *sql.Rows) error {
			var i int
			var spend Spend
			err := row.Scan(&i, &spend.Before, &spend.After, &spend.LeavesIn)
			spends[chunk[i]] = append(spends[chunk[i]], spend)
			return err
		})
		if err != nil {
			return nil, database.Wrap(err, "read the past use of quotas")
		}
	}
	for steps := range maps.Values(spends) {
		slices.SortFunc(steps, func(a, b Spend) int { return int(a.After - b.After) })
	}
	return spends, nil
}

// busyBuckets returns some of those from first through last that are held or were in use within a time: the held, the running, then the latest.
func busyBuckets(ctx context.Context, db database.Reader, first, last rows.Bucket, within time.Duration, most int) (buckets []rows.Bucket, err error) {
	err = sqlx.SelectContext(ctx, db.Querier(), &buckets, `SELECT meter FROM (
			SELECT meter, IF(`+isHeld+`, GREATEST(held_until, UTC_TIMESTAMP(6)), ended_at) AS busy_until
				FROM `+db.Table("worker_quota_keys")+` WHERE meter BETWEEN ? AND ?
			UNION ALL SELECT meter, UTC_TIMESTAMP(6) FROM `+db.Table("worker_quota_running")+` WHERE meter BETWEEN ? AND ?) used
		WHERE busy_until > UTC_TIMESTAMP(6) - INTERVAL ? MICROSECOND GROUP BY meter ORDER BY MAX(busy_until) DESC LIMIT ?`,
		[]byte(first), []byte(last), []byte(first), []byte(last), within.Microseconds(), most)
	return buckets, database.Wrap(err, "list the keys of a quota")
}
