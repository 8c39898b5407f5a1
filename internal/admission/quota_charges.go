package admission

import (
	"context"
	"database/sql"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// An attempt's units are in worker_quota_running from its claim until it is known to have ended. They then join their
// key's running total, each step of which has a row in worker_quota_spends. So a window's use is what is running,
// plus the total, less the total before the window's first step. None of this refers to a row of the plugin's.

// Charged is what one attempt takes from its quotas. Work that is no job of the plugin's has the JobID 0, and a Token of its own.
type Charged struct {
	Token, JobID int64
	Charges      []rows.Charge
	// Began is for EndCharges, which gives the units back without it.
	Began bool
}

// StoreCharges notes the units of the attempts that a claim has taken.
func StoreCharges(ctx context.Context, tx *database.Tx, workerID int64, attempts []Charged) error {
	running := database.Insert{Into: tx.Table("worker_quota_running") + ` (token, job_id, meter, units, keep_ms, worker_id)`}
	for _, attempt := range attempts {
		for _, charge := range attempt.Charges {
			running.Add(`(?,?,?,?,?,?)`, attempt.Token, attempt.JobID, []byte(charge.Bucket), charge.Units, charge.Quota.Keep.Milliseconds(), workerID)
		}
	}
	_, err := running.Exec(ctx, tx)
	return database.Wrap(err, "count jobs against their quotas")
}

// EndCharges ends the charges of the attempts, whether or not their claims still stood: a worker
// that was taken for dead may have reached the API long after its units were settled.
func EndCharges(ctx context.Context, tx *database.Tx, attempts []Charged) error {
	ended, spent := map[int64][]int64{}, map[rows.Bucket]rows.Charge{}
	for _, attempt := range attempts {
		ended[attempt.Token] = append(ended[attempt.Token], attempt.JobID)
		for _, charge := range attempt.Charges {
			if attempt.Began && charge.Units > 0 {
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

// SpendAbandoned ends the charges that no source will: those of the workers that have been dismissed from the fleet,
// and those of the asking worker, if any, for which isLost is true. A source says so only of charges of its own kind,
// and must hold one from before the commit that stores it until after the one that ends it.
// A worker that is only silent keeps its charges, since after an outage all are.
func SpendAbandoned(ctx context.Context, db *database.DB, workerID int64, isLost func(token, jobID int64) bool) error {
	query := `SELECT token, job_id, worker_id, meter, units, keep_ms * 1000000 FROM ` + db.Table("worker_quota_running") + ` charge
		WHERE worker_id = ? OR (SELECT id FROM ` + db.Table("worker_workers") + ` WHERE id = charge.worker_id) IS NULL `
	find := func(from database.Reader, locking string) (abandoned []Charged, err error) {
		err = from.Each(ctx, query+locking, []any{workerID}, func(row *sql.Rows) error {
			var token, jobID, owner int64
			charge := rows.Charge{Quota: &rows.Quota{}}
			err := row.Scan(&token, &jobID, &owner, &charge.Bucket, &charge.Units, &charge.Quota.Keep)
			if owner != workerID || isLost(token, jobID) {
				abandoned = append(abandoned, Charged{Token: token, JobID: jobID, Charges: []rows.Charge{charge}, Began: true})
			}
			return err
		})
		return abandoned, err
	}
	abandoned, err := find(db, ``)
	if len(abandoned) > 0 {
		err = db.Transact(ctx, func(tx *database.Tx) error {
			if abandoned, err = find(tx, `FOR UPDATE SKIP LOCKED`); err != nil {
				return err
			}
			return EndCharges(ctx, tx, abandoned)
		})
	}
	return database.Wrap(err, "settle the quotas of recovered jobs")
}

// bucketList spells buckets for an IN clause, in hexadecimal since they hold any bytes.
func bucketList(buckets []rows.Bucket) string {
	literals := make([]string, len(buckets))
	for i, bucket := range buckets {
		literals[i] = hex.EncodeToString([]byte(bucket))
	}
	return `(x'` + strings.Join(literals, `',x'`) + `')`
}
