package admission

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// An attempt's units are in worker_quota_running from its claim until it is known to have ended. They then join their
// key's running total, each step of which has a row in worker_quota_spends. So a window's use is what is running,
// plus the total, less the total before the window's first step. None of this refers to a row of the plugin's.

// StoreCharges notes the units of the jobs that the claim has taken.
func StoreCharges(ctx context.Context, tx *database.Tx, workerID int64, charges map[*attempt.Job][]rows.Charge) error {
	running := database.Insert{Into: tx.Table("worker_quota_running") + ` (token, job_id, meter, units, keep_ms, worker_id)`}
	for _, job := range slices.SortedFunc(maps.Keys(charges), func(a, b *attempt.Job) int { return cmp.Compare(a.ID, b.ID) }) {
		for _, charge := range charges[job] {
			running.Add(`(?,?,?,?,?,?)`, job.Token, job.ID, []byte(charge.Bucket), charge.Units, charge.Quota.Keep.Milliseconds(), workerID)
		}
	}
	_, err := running.Exec(ctx, tx)
	return database.Wrap(err, "count jobs against their quotas")
}

// EndCharges ends the charges of the entries, whether or not their claims still stood: a worker
// that was taken for dead may have reached the API long after its units were settled.
func EndCharges(ctx context.Context, tx *database.Tx, entries []*rows.Entry) error {
	ended, spent := map[int64][]int64{}, map[rows.Bucket]rows.Charge{}
	for _, entry := range entries {
		if len(entry.Charges) > 0 {
			ended[entry.Job.Token] = append(ended[entry.Job.Token], entry.Job.ID)
		}
		for _, charge := range entry.Charges {
			if entry.Began && charge.Units > 0 {
				charge.Units += spent[charge.Bucket].Units
				spent[charge.Bucket] = charge
			}
		}
	}
	if len(ended) == 0 {
		return nil
	}
	running, condition := tx.Table("worker_quota_running"), `FALSE`
	for token, ids := range ended {
		condition += ` OR (token IN ` + database.IDList([]int64{token}) + ` AND job_id IN ` + database.IDList(ids) + `)`
	}
	if _, err := tx.ExecContext(ctx, `DELETE `+running+` FROM `+running+` FORCE INDEX (PRIMARY) WHERE `+condition); err != nil {
		return err
	}

	// In order, so that two writes cannot deadlock. A key's times never fall, whatever the clock does.
	for buckets := range slices.Chunk(slices.Sorted(maps.Keys(spent)), database.LongestList) {
		totals := database.Insert{
			Into: tx.Table("worker_quota_keys") + ` (meter, series, spent, units, keep_ms, ended_at)`,
			OnConflict: `spent = spent + VALUES(units), units = VALUES(units), keep_ms = VALUES(keep_ms),
				ended_at = GREATEST(IFNULL(ended_at, UTC_TIMESTAMP(6)), UTC_TIMESTAMP(6))`,
		}
		for _, bucket := range buckets {
			charge := spent[bucket]
			totals.Add(`(?,?,?,?,?,UTC_TIMESTAMP(6))`, []byte(bucket), database.RandomID(), charge.Units, charge.Units, charge.Quota.Keep.Milliseconds())
		}
		if _, err := totals.Exec(ctx, tx); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO `+tx.Table("worker_quota_spends")+` (series, ended_at, spent, units, expires_at)
			SELECT series, ended_at, spent, units, `+keyExpiry+` FROM `+tx.Table("worker_quota_keys")+` FORCE INDEX (PRIMARY)
			WHERE meter IN `+bucketList(buckets))
		if err != nil {
			return err
		}
	}
	return nil
}

// keyExpiry is when the last units of a key leave its longest window.
const keyExpiry = `ended_at + INTERVAL keep_ms * 1000 MICROSECOND`

// SpendAbandoned ends the charges that no worker will: those whose claims are gone, whoever recovered the jobs,
// and whose workers are dead. The asking worker, if any, adds its own for the jobs that it does not hold.
func SpendAbandoned(ctx context.Context, db *database.DB, workerID int64, isClaimed func(jobID int64) bool) error {
	query := `SELECT token, job_id, worker_id, meter, units, keep_ms * 1000000 FROM ` + db.Table("worker_quota_running") + ` charge
		WHERE (worker_id = ? OR NOT ` + fleet.IsAlive(db, "charge.worker_id") + `)
			AND IFNULL((SELECT token <> charge.token FROM ` + db.Table("worker_claims") + ` WHERE job_id = charge.job_id), TRUE)`
	var found bool
	err := db.Pool().GetContext(ctx, &found, `SELECT EXISTS (`+query+`)`, workerID)
	if found {
		err = db.Transact(ctx, func(tx *database.Tx) error { return spendAbandoned(ctx, tx, query, workerID, isClaimed) })
	}
	return database.Wrap(err, "settle the quotas of recovered jobs")
}

func spendAbandoned(ctx context.Context, tx *database.Tx, query string, workerID int64, isClaimed func(jobID int64) bool) error {
	var entries []*rows.Entry
	err := tx.Each(ctx, query+` FOR UPDATE SKIP LOCKED`, []any{workerID}, func(row *sql.Rows) error {
		var job attempt.Job
		var owner int64
		var keep time.Duration
		var charge rows.Charge
		err := row.Scan(&job.Token, &job.ID, &owner, &charge.Bucket, &charge.Units, &keep)
		if charge.Quota = (&rows.Quota{Keep: keep}); owner != workerID || !isClaimed(job.ID) {
			entries = append(entries, &rows.Entry{Job: &job, Charges: []rows.Charge{charge}, Began: true})
		}
		return err
	})
	if err != nil {
		return err
	}
	return EndCharges(ctx, tx, entries)
}

// bucketList spells buckets for an IN clause, in hexadecimal since they hold any bytes.
func bucketList(buckets []rows.Bucket) string {
	literals := make([]string, len(buckets))
	for i, bucket := range buckets {
		literals[i] = hex.EncodeToString([]byte(bucket))
	}
	return `(x'` + strings.Join(literals, `',x'`) + `')`
}
