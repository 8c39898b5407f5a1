package admin

import (
	"context"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/queue"
)

// revival is what the plugin's retry writes. It keeps the attempts, so a job that had spent them gets one more.
const revival = queue.RestoreHash + `status = 'pending', reserved_at = NULL, available_at = UTC_TIMESTAMP(), error_message = NULL`

// Retry makes a job pending and due, if it has one of the given statuses. It returns the status that the job had,
// or "" if there is no such job. A job that is "processing" could run twice at once, so no caller should name that.
func Retry(ctx context.Context, db *database.DB, id int64, from ...string) (was string, err error) {
	was, err = retry(ctx, db, id, from)
	return was, database.Wrap(err, "retry job %d", id)
}

func retry(ctx context.Context, db *database.DB, id int64, from []string) (was string, err error) {
	tx, err := db.Begin(ctx)
	if err != nil {
		return "", err
	}
	defer tx.End()
	var found []string
	if err := tx.SelectContext(ctx, &found, `SELECT status FROM `+db.Table("jobs")+` WHERE id = ? FOR UPDATE`, id); err != nil || len(found) == 0 {
		return "", err
	}
	if was = found[0]; !slices.Contains(from, was) {
		return was, nil
	}
	if _, err := tx.ExecContext(ctx, `UPDATE `+db.Table("jobs")+` SET `+revival+` WHERE id = ?`, id); err != nil {
		return "", err
	}
	return was, tx.Commit(ctx)
}

// RetryBuried retries those of the jobs that are still buried, in steps that keep no worker waiting.
// It returns how many, also after an error.
func RetryBuried(ctx context.Context, db *database.DB, ids []int64) (retried int64, err error) {
	// The oldest are due first.
	for step := range slices.Chunk(slices.Sorted(slices.Values(ids)), database.LongestList) {
		count, err := revive(ctx, db, step)
		if retried += count; err != nil {
			return retried, database.Wrap(err, "retry the buried jobs, after %d of %d", retried, len(ids))
		}
	}
	return retried, nil
}

func revive(ctx context.Context, db *database.DB, ids []int64) (int64, error) {
	tx, err := db.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer tx.End()
	result, err := tx.ExecContext(ctx, `UPDATE `+db.Table("jobs")+` FORCE INDEX (PRIMARY) SET `+revival+`
		WHERE id IN `+database.IDList(ids)+` AND status = 'buried'`)
	if err == nil {
		err = tx.Commit(ctx)
	}
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
