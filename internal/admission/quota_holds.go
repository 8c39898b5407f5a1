package admission

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// KeyBucket is that of one key of a quota.
func KeyBucket(quota, key string) rows.Bucket {
	return rows.Bucket(quota + ":" + key)
}

// KeyBuckets returns the bounds of those of all its keys.
func KeyBuckets(quota string) (first, last rows.Bucket) {
	return KeyBucket(quota, ""), rows.Bucket(quota + ";")
}

// QuotaBucket holds all keys of a quota. Like HandlerBucket, it sorts before those of keys and counts nothing.
func QuotaBucket(quota string) rows.Bucket {
	return rows.Bucket("!quota:" + quota)
}

// HandlerBucket holds a handler that has no quota.
func HandlerBucket(handler string) rows.Bucket {
	return rows.Bucket("!handler:" + policy.ShortKey(rows.Fold(handler)))
}

// HookBucket holds a hook that has no quota.
func HookBucket(hook string) rows.Bucket {
	return rows.Bucket("!hook:" + policy.ShortKey(hook))
}

// A hold of no given length doubles from firstBackoff, for as long as each follows the last within longestBackoff.
const (
	firstBackoff   = 5 * time.Second
	longestBackoff = 5 * time.Minute
)

// FreeRetries is how often work may fail at no cost after its API has said stop or was down.
const FreeRetries = 20

// Backoff is the wait of a job that nothing holds and that was given no time, after it has had so many free retries.
func Backoff(had int) time.Duration {
	return min(firstBackoff<<min(had, FreeRetries), longestBackoff)
}

// CausesHold reports whether a signal holds other work at once. Without a quota, nothing says which of it shares the API's count.
func CausesHold(signal attempt.Signal, charges []rows.Charge) bool {
	return signal.Kind == attempt.Asked || (signal.Kind == attempt.Stop && len(charges) > 0)
}

// HoldAsAsked is Hold for the time that a signal has asked for, or else for a time that grows while it keeps happening.
func HoldAsAsked(ctx context.Context, db *database.DB, buckets []rows.Bucket, signal attempt.Signal) error {
	cause := Cause{By: ByAPI, Status: signal.Status, Host: signal.Host}
	if signal.Kind == attempt.Asked {
		cause.By = ByHandler
	}
	for _, bucket := range buckets {
		if err := changeHold(ctx, db, bucket, func(h *storedHold) {
			if signal.Delay > 0 {
				h.extend(min(signal.Delay, attempt.LongestDelay), cause)
			} else {
				h.backOff(firstBackoff, cause)
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

// Hold stops the jobs of a bucket for at least that long, on an operator's word.
func Hold(ctx context.Context, db *database.DB, bucket rows.Bucket, length time.Duration) error {
	return changeHold(ctx, db, bucket, func(h *storedHold) { h.extend(length, Cause{By: ByOperator}) })
}

// Release ends the holds of the buckets from first through last, outages too, and returns how many there were.
func Release(ctx context.Context, db *database.DB, first, last rows.Bucket) (int64, error) {
	changed, err := database.Affected(db.Pool().ExecContext(ctx, `UPDATE `+db.Table("worker_quota_keys")+` SET held_until = NULL, hold = NULL
		WHERE meter BETWEEN ? AND ? AND `+isHeld, []byte(first), []byte(last)))
	return changed, database.Wrap(err, "end a hold")
}

// Holds returns at most that many of those in force, the latest to end first. It reads the row of every key, so it is not for a claim.
func Holds(ctx context.Context, db database.Reader, most int) (holds []*HoldState, err error) {
	err = db.Each(ctx, `SELECT meter, `+heldFor+`, `+holdState+` FROM `+db.Table("worker_quota_keys")+`
		WHERE `+isHeld+` ORDER BY held_until DESC, meter LIMIT ?`, []any{most}, func(row *sql.Rows) error {
		var bucket rows.Bucket
		var left time.Duration
		var state []byte
		err := row.Scan(&bucket, &left, &state)
		holds = append(holds, readHold(bucket, left, state))
		return err
	})
	return holds, database.Wrap(err, "list the holds")
}

const (
	// heldFor is what is left of a bucket's hold, in nanoseconds.
	heldFor = `IFNULL(GREATEST(TIMESTAMPDIFF(MICROSECOND, UTC_TIMESTAMP(6), held_until), 0), 0) * 1000`
	// isHeld is also true while an outage waits for its probe. If none has failed for longestBackoff, the outage is forgotten.
	isHeld = `(held_until > UTC_TIMESTAMP(6) OR (held_until > UTC_TIMESTAMP(6) - INTERVAL 5 MINUTE AND LOCATE('"tried":', hold)))`
	// holdState is for readHold.
	holdState = `IF(` + isHeld + `, IFNULL(hold, '{}'), '')`
)

// storedHold is a bucket's row while it is being changed. Its times are by the database's clock.
type storedHold struct {
	HoldState
	now, until time.Time
	backoff    time.Duration
}

// extend gives the hold the cause, unless it already lasts longer.
func (h *storedHold) extend(length time.Duration, cause Cause) {
	if until := h.now.Add(length); until.After(h.until) {
		if !h.IsOutage() && h.By != cause.By {
			h.Since = h.now
		}
		cause.Host = database.FitText(cause.Host, longestHost)
		h.Cause, h.until = cause, until
	}
}

const longestHost = 255

// backOff does nothing while the hold lasts: the jobs that were running together are all refused together, which counts once.
func (h *storedHold) backOff(first time.Duration, cause Cause) {
	if h.until.After(h.now) {
		return
	} else if h.now.Sub(h.until) >= longestBackoff {
		h.backoff = 0
	}
	h.backoff = min(max(2*h.backoff, first), longestBackoff)
	h.extend(h.backoff, cause)
}

// changeHold may call change more than once, since the nodes of a cluster share no locks.
func changeHold(ctx context.Context, db *database.DB, bucket rows.Bucket, change func(*storedHold)) error {
	table, key := db.Table("worker_quota_keys"), []byte(bucket)
	for {
		err := db.Transact(ctx, func(tx *database.Tx) error {
			// This locks the row, whether or not it was there.
			_, err := tx.ExecContext(ctx, `INSERT INTO `+table+` (meter, series) VALUES (?, ?) ON DUPLICATE KEY UPDATE series = series`, key, database.RandomID())
			if err != nil {
				return err
			}
			var h storedHold
			var until sql.NullTime
			var state []byte
			err = tx.QueryRowContext(ctx, `SELECT UTC_TIMESTAMP(6), held_until, backoff * 1000000000, `+holdState+` FROM `+table+` WHERE meter = ?`, key).
				Scan(&h.now, &until, &h.backoff, &state)
			if err != nil {
				return err
			}
			if h.until = until.Time; len(state) > 0 {
				h.HoldState = *readHold(bucket, 0, state)
			}
			change(&h)
			state, _ = json.Marshal(h.HoldState) // it is plain data
			_, err = tx.ExecContext(ctx, `UPDATE `+table+` SET held_until = ?, backoff = ?, hold = NULLIF(?, '{}') WHERE meter = ?`,
				sql.NullTime{Time: h.until, Valid: !h.until.IsZero()}, h.backoff.Seconds(), state, key)
			return err
		})
		if !database.IsConflict(err) {
			return database.Wrap(err, "store a hold")
		}
	}
}
