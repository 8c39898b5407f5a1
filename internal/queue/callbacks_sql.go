package queue

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// insertCallbacks stores the callbacks that are owed, so that they outlive a worker that has no PHP or dies.
func insertCallbacks(ctx context.Context, tx *database.Tx, entries []*rows.Entry, workerID int64) error {
	for _, entry := range entries {
		for i := range entry.Callbacks {
			encoded, _ := json.Marshal(entry.Callbacks[i]) // strings and numbers always encode
			result, err := tx.ExecContext(ctx, `INSERT INTO `+tx.Table("worker_callbacks")+` (callback, worker_id)
				VALUES (?, ?)`, string(encoded), workerID)
			if err != nil {
				return err
			}
			entry.Callbacks[i].ID, _ = result.LastInsertId() // the driver has it with the reply
		}
	}
	return nil
}

// TakeCallbacks reserves the oldest callbacks that no member of the fleet has reserved, and those that this worker
// has reserved but does not have in hand, as after a commit whose reply was lost, or a restore.
func (s *Store) TakeCallbacks(ctx context.Context, workerID int64, inHand func(attempt.Callback) bool) (callbacks []attempt.Callback, err error) {
	err = s.reserve(ctx, workerID, "worker_callbacks", "callback", IsUnreserved(s.DB), `FOR UPDATE`, func(id int64, encoded []byte) bool {
		callback := attempt.Callback{ID: id}
		// A damaged row is taken like any other, does nothing and is deleted. Refusing it would block those behind it.
		_ = json.Unmarshal(encoded, &callback)
		if inHand(callback) {
			return false
		}
		callbacks = append(callbacks, callback)
		return true
	})
	if err != nil {
		return nil, fmt.Errorf("take owed callbacks: %w", err)
	}
	return callbacks, nil
}

// IsUnreserved is the condition that no member of the fleet has the callback named owed.
func IsUnreserved(db database.Reader) string {
	return `(SELECT id FROM ` + db.Table("worker_workers") + ` WHERE id = owed.worker_id) IS NULL`
}

// reserve gives a worker those that take accepts, of a table's oldest rows which are its own already or meet isFree.
func (s *Store) reserve(ctx context.Context, workerID int64, table, column, isFree, locking string, take func(id int64, encoded []byte) bool) error {
	free := fmt.Sprintf(` FROM %s owed WHERE worker_id = %d OR %s ORDER BY id`, s.DB.Table(table), workerID, isFree)
	var first, taken []int64
	if err := s.DB.Pool().SelectContext(ctx, &first, `SELECT id`+free+` LIMIT 1`); err != nil || len(first) == 0 {
		return err
	}
	return s.DB.Transact(ctx, func(tx *database.Tx) error {
		err := tx.Each(ctx, `SELECT id, `+column+free+` LIMIT 100 `+locking, nil, func(row *sql.Rows) error {
			var id int64
			var encoded []byte
			err := row.Scan(&id, &encoded)
			if err == nil && take(id, encoded) {
				taken = append(taken, id)
			}
			return err
		})
		if err == nil && len(taken) > 0 {
			_, err = tx.ExecContext(ctx, `UPDATE `+tx.Table(table)+` FORCE INDEX (PRIMARY) SET worker_id = ? WHERE id IN `+database.IDList(taken), workerID)
		}
		return err
	})
}

// releaseCallback ends a worker's reservation of a callback, if it has it, and stores its count of tries.
func (s *Store) releaseCallback(ctx context.Context, workerID int64, callback attempt.Callback) error {
	encoded, _ := json.Marshal(callback) // strings and numbers always encode
	_, err := s.DB.Pool().ExecContext(ctx, `UPDATE `+s.DB.Table("worker_callbacks")+` SET worker_id = 0, callback = ?
		WHERE id = ? AND worker_id = ?`, string(encoded), callback.ID, workerID)
	return database.Wrap(err, "release a callback")
}

// deleteOwed removes the row of a callback that has run, or of a burial that the site has heard of.
func (s *Store) deleteOwed(ctx context.Context, table string, id int64) error {
	_, err := s.DB.Pool().ExecContext(ctx, `DELETE FROM `+s.DB.Table(table)+` WHERE id = ?`, id)
	return database.Wrap(err, "delete what is done from %s", s.DB.TableName(table))
}
