package admission

import (
	"context"
	"time"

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

const (
	// longestHold caps what an API asks for. Daily allowances rightly ask for hours.
	longestHold = 24 * time.Hour
	// FreeRetries is how often work may fail at no cost after it was told to retry later.
	FreeRetries = 20
)

// HoldAsAsked is Hold for the time that an API has asked for.
func HoldAsAsked(ctx context.Context, db *database.DB, buckets []rows.Bucket, asked time.Duration) error {
	for _, bucket := range buckets {
		if err := Hold(ctx, db, bucket, min(max(asked, 0), longestHold)); err != nil {
			return err
		}
	}
	return nil
}

// heldFor is what is left of a bucket's hold, in nanoseconds.
const heldFor = `IFNULL(GREATEST(TIMESTAMPDIFF(MICROSECOND, UTC_TIMESTAMP(6), held_until), 0), 0) * 1000`

// Hold stops the jobs of a bucket for at least that long, or with zero for a time that grows while it keeps happening.
func Hold(ctx context.Context, db *database.DB, bucket rows.Bucket, length time.Duration) error {
	const from = `UTC_TIMESTAMP(6) + INTERVAL ? MICROSECOND`
	update, args := `held_until = GREATEST(IFNULL(held_until, UTC_TIMESTAMP(6)), `+from+`)`, []any{length.Microseconds()}
	backoff := time.Duration(0)
	if length == 0 {
		// The jobs that were running together are all refused together, which counts once.
		const isHeld = `held_until > UTC_TIMESTAMP(6)`
		update = `backoff = IF(` + isHeld + `, backoff, LEAST(GREATEST(IF(held_until > ` + from + `, 2 * backoff, 0), ?), ?)),
			held_until = IF(` + isHeld + `, held_until, UTC_TIMESTAMP(6) + INTERVAL backoff SECOND)`
		args = []any{-longestBackoff.Microseconds(), firstBackoff.Seconds(), longestBackoff.Seconds()}
		length, backoff = firstBackoff, firstBackoff
	}
	_, err := db.Pool().ExecContext(ctx, `INSERT INTO `+db.Table("worker_quota_keys")+` (meter, series, backoff, held_until)
		VALUES (?, ?, ?, `+from+`) ON DUPLICATE KEY UPDATE `+update,
		append([]any{[]byte(bucket), database.RandomID(), backoff.Seconds(), length.Microseconds()}, args...)...)
	return database.Wrap(err, "store a hold")
}

// Release ends the holds of the buckets from first through last, and returns how many there were.
func Release(ctx context.Context, db *database.DB, first, last rows.Bucket) (int64, error) {
	changed, err := database.Affected(db.Pool().ExecContext(ctx, `UPDATE `+db.Table("worker_quota_keys")+` SET held_until = NULL
		WHERE meter BETWEEN ? AND ? AND held_until > UTC_TIMESTAMP(6)`, []byte(first), []byte(last)))
	return changed, database.Wrap(err, "end a hold")
}
