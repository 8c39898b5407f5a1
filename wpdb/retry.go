package wpdb

import (
	"context"
	"slices"
)

// revival is what the plugin's retry writes. It keeps the attempts, so a job that had spent them gets one more.
const revival = restoreHash + `status = 'pending', reserved_at = NULL, available_at = UTC_TIMESTAMP(), error_message = NULL`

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

// RetryBuried retries those of the jobs that are still buried, in steps that keep no worker waiting.
// It returns how many, also after an error.
func (s *Store) RetryBuried(ctx context.Context, ids []int64) (retried int64, err error) {
	// The oldest are due first.
	for step := range slices.Chunk(slices.Sorted(slices.Values(ids)), LongestList) {
		count, err := s.revive(ctx, step)
		if retried += count; err != nil {
			return retried, wrap(err, "retry the buried jobs, after %d of %d", retried, len(ids))
		}
	}
	return retried, nil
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
