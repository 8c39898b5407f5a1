package admission

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// A turn is renewed each rulesMaxAge, and lapses after turnLength if its worker or its job has gone.
const turnLength = 3 * rulesMaxAge

// turn keeps a heavy job from being overtaken for ever by workers that do not see it, since they have other queues or handlers.
// Once they have used a whole window of its key, its worker has the key to itself until it has started a job there.
type turn struct {
	// dueAt is the total of admitted units at which that is so, or zero while no heavy job has waited.
	dueAt     int64
	renewedAt time.Time
}

// keepTurns goes by the jobs that had to wait in the last round.
func (a *Admission) keepTurns(ctx context.Context) error {
	var due []rows.Bucket
	for t, charge := range a.tallies.wanted {
		switch admitted := t.Spent + t.Units; {
		case charge.Units <= 1:
		case t.turn.dueAt == 0:
			t.turn.dueAt = math.MaxInt64
			for _, w := range charge.Quota.Windows {
				t.turn.dueAt = min(t.turn.dueAt, admitted+w.Max)
			}
		case admitted >= t.turn.dueAt && time.Since(t.turn.renewedAt) >= rulesMaxAge:
			due, t.turn.renewedAt = append(due, charge.Bucket), time.Now()
		}
	}
	err := takeTurns(ctx, a.db, a.id, a.turnsUsed, 0)
	if a.turnsUsed = nil; err == nil {
		err = takeTurns(ctx, a.db, a.id, due, turnLength)
	}
	if database.IsConflict(err) {
		return nil // they are renewed, or lapse, in a moment
	}
	return err
}

// turnOf is the worker that has a bucket to itself, or zero.
const turnOf = `IF(turn_until > UTC_TIMESTAMP(6), turn_of, 0)`

// takeTurns gives a worker those of the buckets that no other has, for that long from now.
func takeTurns(ctx context.Context, db *database.DB, worker int64, buckets []rows.Bucket, length time.Duration) error {
	for chunk := range slices.Chunk(buckets, database.LongestList) {
		_, err := db.Pool().ExecContext(ctx, `UPDATE `+db.Table("worker_quota_keys")+` FORCE INDEX (PRIMARY)
			SET turn_of = ?, turn_until = UTC_TIMESTAMP(6) + INTERVAL ? MICROSECOND
			WHERE meter IN `+bucketList(chunk)+` AND `+turnOf+` IN (0, ?)`, worker, length.Microseconds(), worker)
		if err != nil {
			return database.Wrap(err, "keep the turn of heavy jobs")
		}
	}
	return nil
}
