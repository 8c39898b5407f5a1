package actions

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// hasDueAction looks into Action Scheduler's table, by this machine's clock as its PHP does, and also returns the highest id there.
func hasDueAction(ctx context.Context, db *database.DB, table string) (due bool, newest int64, err error) {
	err = db.Reserved().Pool().QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM `+database.QuoteName(table)+`
			WHERE status = 'pending' AND claim_id = 0 AND scheduled_date_gmt <= ?), (SELECT IFNULL(MAX(action_id), 0) FROM `+database.QuoteName(table)+`)`,
		time.Now().UTC().Format(time.DateTime)).Scan(&due, &newest)
	return due, newest, database.Wrap(err, "read %s", table)
}
