package wpdb

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// insertCallbacks stores the callbacks that are owed, so that they outlive a worker that has no PHP or dies.
func (s *Store) insertCallbacks(ctx context.Context, tx *transaction, entries []*rows.Entry, workerID int64) error {
	if !s.ownTables {
		return nil
	}
	for _, entry := range entries {
		for i := range entry.Callbacks {
			encoded, err := json.Marshal(entry.Callbacks[i])
			if err != nil {
				return err
			}
			result, err := tx.ExecContext(ctx, `INSERT INTO `+s.db.table("worker_callbacks")+` (callback, worker_id)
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

// TakeCallbacks reserves the oldest callbacks that no member of the fleet has reserved.
// Any that come with an error may have been reserved all the same, and must be released.
func (s *Store) TakeCallbacks(ctx context.Context, workerID int64) ([]attempt.Callback, error) {
	if !s.ownTables {
		return nil, nil
	}
	callbacks, err := s.takeCallbacks(ctx, workerID)
	if err != nil {
		return callbacks, fmt.Errorf("take owed callbacks: %w", err)
	}
	return callbacks, nil
}

func (s *Store) takeCallbacks(ctx context.Context, workerID int64) ([]attempt.Callback, error) {
	table := s.db.table("worker_callbacks")
	free := ` FROM ` + table + ` owed WHERE (SELECT id FROM ` + s.db.table("worker_workers") + ` WHERE id = owed.worker_id) IS NULL ORDER BY id`
	var ids []int64
	if err := s.db.pool.SelectContext(ctx, &ids, `SELECT id`+free+` LIMIT 1`); err != nil || len(ids) == 0 {
		return nil, err
	}

	tx, err := s.db.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.end()
	var callbacks []attempt.Callback
	ids = nil
	err = s.within(tx).each(ctx, `SELECT id, callback`+free+` LIMIT 100 FOR UPDATE`, nil,
		func(row *sql.Rows) error {
			var callback attempt.Callback
			var encoded []byte
			if err := row.Scan(&callback.ID, &encoded); err != nil {
				return err
			}
			// A damaged row is taken like any other, does nothing and is deleted. Refusing it would block those behind it.
			_ = json.Unmarshal(encoded, &callback)
			callbacks, ids = append(callbacks, callback), append(ids, callback.ID)
			return nil
		})
	if err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, `UPDATE `+table+` SET worker_id = ? WHERE id IN `+idList(ids), workerID); err != nil {
		return nil, err
	}
	return callbacks, tx.commit(ctx)
}

// ReleaseCallbacks ends a worker's reservations of the callbacks, if it has them.
func (s *Store) ReleaseCallbacks(ctx context.Context, workerID int64, callbacks []attempt.Callback) error {
	for _, callback := range callbacks {
		_, err := s.db.pool.ExecContext(ctx, `UPDATE `+s.db.table("worker_callbacks")+` SET worker_id = 0 WHERE id = ? AND worker_id = ?`, callback.ID, workerID)
		if err != nil {
			return fmt.Errorf("release a callback: %w", err)
		}
	}
	return nil
}

// DeleteCallback notes that a callback has run.
func (s *Store) DeleteCallback(ctx context.Context, id int64) error {
	if !s.ownTables {
		return nil
	}
	if _, err := s.db.pool.ExecContext(ctx, `DELETE FROM `+s.db.table("worker_callbacks")+` WHERE id = ?`, id); err != nil {
		return fmt.Errorf("delete a callback that has run: %w", err)
	}
	return nil
}

// Payload returns a job's payload, or nil if the job is gone or the payload is larger than most.
func (s *Store) Payload(ctx context.Context, id, most int64) ([]byte, error) {
	var payload []byte
	err := s.db.pool.GetContext(ctx, &payload, `SELECT payload FROM `+s.db.table("jobs")+` WHERE id = ? AND LENGTH(payload) <= ?`, id, most)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, fmt.Errorf("read the payload of job %d: %w", id, err)
	}
	return payload, nil
}
