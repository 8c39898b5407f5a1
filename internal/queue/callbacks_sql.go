package queue

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// insertCallbacks stores the callbacks that are owed, so that they outlive a worker that has no PHP or dies.
func insertCallbacks(ctx context.Context, tx *database.Tx, entries []*rows.Entry, workerID int64) error {
	for _, entry := range entries {
		for i := range entry.Callbacks {
			encoded, err := json.Marshal(entry.Callbacks[i])
			if err != nil {
				return err
			}
			result, err := tx.ExecContext(ctx, `INSERT INTO `+tx.Table("worker_callbacks")+` (callback, worker_id)
				VALUES (?, ?)`, string(encoded), workerID)
			if err != nil {
				return err
			}
			if entry.Callbacks[i].ID, err = result.LastInsertId(); err != nil {
				return err
			}
		}
	}
	return nil
}

// TakeCallbacks reserves the oldest callbacks that no member of the fleet has reserved, and those that this worker
// has reserved but does not have in hand, as after a commit whose reply was lost, or a restore.
func (s *Store) TakeCallbacks(ctx context.Context, workerID int64, inHand func(attempt.Callback) bool) ([]attempt.Callback, error) {
	callbacks, err := s.takeCallbacks(ctx, workerID, inHand)
	return callbacks, database.Wrap(err, "take owed callbacks")
}

// IsUnreserved is the condition that no member of the fleet has the callback named owed.
func IsUnreserved(db database.Reader) string {
	return `(SELECT id FROM ` + db.Table("worker_workers") + ` WHERE id = owed.worker_id) IS NULL`
}

func (s *Store) takeCallbacks(ctx context.Context, workerID int64, inHand func(attempt.Callback) bool) ([]attempt.Callback, error) {
	table := s.DB.Table("worker_callbacks")
	free := ` FROM ` + table + ` owed
		WHERE worker_id = ? OR ` + IsUnreserved(s.DB) + ` ORDER BY id`
	var ids []int64
	if err := s.DB.Pool().SelectContext(ctx, &ids, `SELECT id`+free+` LIMIT 1`, workerID); err != nil || len(ids) == 0 {
		return nil, err
	}

	tx, err := s.DB.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.End()
	var callbacks []attempt.Callback
	ids = nil
	err = tx.Each(ctx, `SELECT id, callback`+free+` LIMIT 100 FOR UPDATE`, []any{workerID}, func(row *sql.Rows) error {
		var callback attempt.Callback
		var encoded []byte
		err := row.Scan(&callback.ID, &encoded)
		// A damaged row is taken like any other, does nothing and is deleted. Refusing it would block those behind it.
		_ = json.Unmarshal(encoded, &callback)
		if !inHand(callback) {
			callbacks, ids = append(callbacks, callback), append(ids, callback.ID)
		}
		return err
	})
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, `UPDATE `+table+` SET worker_id = ? WHERE id IN `+database.IDList(ids), workerID); err != nil {
		return nil, err
	}
	return callbacks, tx.Commit(ctx)
}

// ReleaseCallback ends a worker's reservation of a callback, if it has it, and stores its count of tries.
func (s *Store) ReleaseCallback(ctx context.Context, workerID int64, callback attempt.Callback) error {
	encoded, _ := json.Marshal(callback) // strings and numbers always encode
	_, err := s.DB.Pool().ExecContext(ctx, `UPDATE `+s.DB.Table("worker_callbacks")+` SET worker_id = 0, callback = ?
		WHERE id = ? AND worker_id = ?`, string(encoded), callback.ID, workerID)
	return database.Wrap(err, "release a callback")
}

// DeleteCallback notes that a callback has run.
func (s *Store) DeleteCallback(ctx context.Context, id int64) error {
	_, err := s.DB.Pool().ExecContext(ctx, `DELETE FROM `+s.DB.Table("worker_callbacks")+` WHERE id = ?`, id)
	return database.Wrap(err, "delete a callback that has run")
}
