package admin

import (
	"cmp"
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
	err = db.Transact(ctx, func(tx *database.Tx) error {
		var found []string
		err := tx.SelectContext(ctx, &found, `SELECT status FROM `+db.Table("jobs")+` WHERE id = ? FOR UPDATE`, id)
		if was = cmp.Or(found...); slices.Contains(from, was) && err == nil {
			_, err = tx.ExecContext(ctx, `UPDATE `+db.Table("jobs")+` SET `+revival+` WHERE id = ?`, id)
		}
		return err
	})
	return was, database.Wrap(err, "retry job %d", id)
}

// RetryBuried retries those of the jobs that are still buried, in steps that keep no worker waiting.
// It returns how many, also after an error.
func RetryBuried(ctx context.Context, db *database.DB, ids []int64) (retried int64, err error) {
	// The oldest are due first.
	for step := range slices.Chunk(slices.Sorted(slices.Values(ids)), database.LongestList) {
		var count int64
		err := db.Transact(ctx, func(tx *database.Tx) (err error) {
			count, err = database.Affected(tx.ExecContext(ctx, `UPDATE `+db.Table("jobs")+` FORCE INDEX (PRIMARY) SET `+revival+`
				WHERE id IN `+database.IDList(step)+` AND status = 'buried'`))
			return err
		})
		if err != nil {
			return retried, database.Wrap(err, "retry the buried jobs, after %d of %d", retried, len(ids))
		}
		retried += count
	}
	return retried, nil
}
