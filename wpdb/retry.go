package wpdb

import (
	"context"
	"slices"
)

// revival is what the plugin's retry writes. It keeps the attempts, so a job that had spent them gets one more.
const revival = `status = 'pending', reserved_at = NULL, available_at = UTC_TIMESTAMP(), error_message = NULL`

// Retry makes a job pending and due, if it has one of the given statuses. It returns the status that the job had,
// or "" if there is no such job. A job that is "processing" could run twice at once, so no caller should name that.
func (s *Store) Retry(ctx context.Context, id int64, from ...string) (was string, err error) {
	was, err = s.retry(ctx, id, from)
	return was, wrap(err, "retry job %d", id)
}

func (s *Store) retry(ctx context.Context, id int64, from []string) (was string, err error) {
	tx, err := s.db.begin(ctx)
	if err != nil {
		return "", err
	}
	defer tx.end()
	var found []string
	if err := tx.SelectContext(ctx, &found, `SELECT status FROM `+s.db.table("jobs")+` WHERE id = ? FOR UPDATE`, id); err != nil || len(found) == 0 {
		return "", err
	}
	if was = found[0]; !slices.Contains(from, was) {
		return was, nil
	}
	if _, err := tx.ExecContext(ctx, `UPDATE `+s.db.table("jobs")+` SET `+revival+` WHERE id = ?`, id); err != nil {
		return "", err
	}
	return was, tx.commit(ctx)
}

// RetryBuried retries the buried jobs, in steps that keep no worker waiting, and returns how many, also after an error.
// It goes through the ids once, so a job that is buried again meanwhile stays so.
func (s *Store) RetryBuried(ctx context.Context) (retried int64, err error) {
	table := s.db.table("jobs")
	var newest int64
	err = s.db.pool.GetContext(ctx, &newest, `SELECT IFNULL(MAX(id), 0) FROM `+table)
	for after := int64(0); err == nil; {
		var ids []int64
		err = s.db.pool.SelectContext(ctx, &ids, `SELECT id FROM `+table+` FORCE INDEX (idx_status)
			WHERE status = 'buried' AND id > ? AND id <= ? ORDER BY id LIMIT ?`, after, newest, LongestList)
		if len(ids) == 0 || err != nil {
			break
		}
		var count int64
		count, err = s.revive(ctx, ids)
		retried, after = retried+count, ids[len(ids)-1]
	}
	return retried, wrap(err, "retry the buried jobs, after %d of them", retried)
}

func (s *Store) revive(ctx context.Context, ids []int64) (int64, error) {
	tx, err := s.db.begin(ctx)
	if err != nil {
		return 0, err
	}
	defer tx.end()
	result, err := tx.ExecContext(ctx, `UPDATE `+s.db.table("jobs")+` FORCE INDEX (PRIMARY) SET `+revival+`
		WHERE id IN `+idList(ids)+` AND status = 'buried'`)
	if err == nil {
		err = tx.commit(ctx)
	}
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
