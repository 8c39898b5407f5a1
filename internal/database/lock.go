package database

import (
	"context"
	"crypto/rand"

	"golang.org/x/sync/semaphore"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// Alone runs do, unless another worker is running the same task.
func (db *DB) Alone(ctx context.Context, task attempt.UpkeepTask, do func() error) error {
	// The sites of a network go one at a time, or their transactions could hold all the connections that they share.
	stored, _ := db.tasks.LoadOrStore(task, semaphore.NewWeighted(1))
	place := stored.(*semaphore.Weighted)
	if err := place.Acquire(ctx, 1); err != nil {
		return err
	}
	defer place.Release(1)
	tx, err := db.Begin(ctx)
	if err != nil {
		return Wrap(err, "begin a claim")
	}
	defer tx.End()
	if locked, err := tx.TryLock(ctx, string(task)); !locked {
		return err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = do()
	}()
	for !timing.Within(done, silenceLimit/4) {
		_, _ = tx.ExecContext(ctx, `DO 1`) // or the server would end the transaction, and free the lock
	}
	return err
}

// TryLock locks the row of that name in worker_state, and reports whether nobody else holds it.
func (tx *Tx) TryLock(ctx context.Context, name string) (free bool, err error) {
	defer func() { err = Wrap(err, "take the lock %s", name) }()
	table := tx.Table("worker_state")
	find := `SELECT 1 FROM ` + table + ` WHERE name = ?`
	var found []int
	if err := tx.SelectContext(ctx, &found, find, name); err != nil {
		return false, err
	}
	if len(found) == 0 {
		// The row is made outside the transaction, which may be undone.
		if _, err := tx.db.pool.ExecContext(ctx, `INSERT IGNORE INTO `+table+` (name, value) VALUES (?, '0')`, name); err != nil {
			return false, err
		}
	}
	if err := tx.SelectContext(ctx, &found, find+` FOR UPDATE SKIP LOCKED`, name); err != nil || len(found) == 0 {
		return false, err
	}
	// On Galera a lock is local to its node. But of two nodes that change one row at once, only one commits.
	_, err = tx.ExecContext(ctx, `UPDATE `+table+` SET value = ? WHERE name = ?`, rand.Text(), name)
	return err == nil, err
}
