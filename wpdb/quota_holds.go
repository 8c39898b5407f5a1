package wpdb

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// A hold of no given length doubles from firstBackoff, for as long as each follows the last within longestBackoff.
const (
	firstBackoff   = 5 * time.Second
	longestBackoff = 5 * time.Minute
)

// heldFor is what is left of a meter's hold, in nanoseconds.
const heldFor = `IFNULL(GREATEST(TIMESTAMPDIFF(MICROSECOND, UTC_TIMESTAMP(6), held_until), 0), 0) * 1000`

// Hold stops the jobs of a meter for at least that long, or with zero for a time that grows while it keeps happening.
func (s *Store) Hold(ctx context.Context, meter rows.Meter, length time.Duration) error {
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
	_, err := s.db.pool.ExecContext(ctx, `INSERT INTO `+s.db.table("worker_quota_keys")+` (meter, series, backoff, held_until)
		VALUES (?, ?, ?, `+from+`) ON DUPLICATE KEY UPDATE `+update,
		append([]any{[]byte(meter), newSeries(), backoff.Seconds(), length.Microseconds()}, args...)...)
	return wrap(err, "store a hold")
}

// Release ends the holds of the meters from first through last, and returns how many there were.
func (s *Store) Release(ctx context.Context, first, last rows.Meter) (int64, error) {
	result, err := s.db.pool.ExecContext(ctx, `UPDATE `+s.db.table("worker_quota_keys")+` SET held_until = NULL
		WHERE meter BETWEEN ? AND ? AND held_until > UTC_TIMESTAMP(6)`, []byte(first), []byte(last))
	if err != nil {
		return 0, wrap(err, "end a hold")
	}
	return result.RowsAffected()
}

// turnOf is the worker that has a meter to itself, or zero.
const turnOf = `IF(turn_until > UTC_TIMESTAMP(6), turn_of, 0)`

// TakeTurns gives a worker those of the meters that no other has, for that long from now.
func (s *Store) TakeTurns(ctx context.Context, worker int64, meters []rows.Meter, length time.Duration) error {
	for chunk := range slices.Chunk(meters, LongestList) {
		_, err := s.db.pool.ExecContext(ctx, `UPDATE `+s.db.table("worker_quota_keys")+` FORCE INDEX (PRIMARY)
			SET turn_of = ?, turn_until = UTC_TIMESTAMP(6) + INTERVAL ? MICROSECOND
			WHERE meter IN `+meterList(chunk)+` AND `+turnOf+` IN (0, ?)`, worker, length.Microseconds(), worker)
		if err != nil {
			return wrap(err, "keep the turn of heavy jobs")
		}
	}
	return nil
}

// CountNotes returns how many of a job's retries were logged with a note that has this text.
func (s *Store) CountNotes(ctx context.Context, job *attempt.Job, text string) (n int, err error) {
	err = s.db.pool.GetContext(ctx, &n, `SELECT COUNT(*) FROM `+s.db.table("logs")+` FORCE INDEX (idx_job)
		WHERE job_id = ? AND event = 'retried' AND TO_SECONDS(created_at) >= ? AND LOCATE(?, context)`, job.ID, job.Created, text)
	return n, wrap(err, "count the retries of job %d", job.ID)
}
