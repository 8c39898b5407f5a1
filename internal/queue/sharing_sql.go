package queue

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// tieColumns are those of rows.Ties.
func tieColumns(db database.Reader) string {
	table := db.Table("jobs")
	return `payload_hash IS NOT NULL,
		(SELECT 1 FROM ` + table + ` FORCE INDEX (idx_depends) WHERE depends_on = job.id LIMIT 1) IS NOT NULL OR (batch_id IS NOT NULL AND
			(SELECT 1 FROM ` + table + ` FORCE INDEX (idx_batch) WHERE batch_id = job.batch_id AND id > job.id LIMIT 1) IS NULL),
		IF(attempts > 0, TIMESTAMPDIFF(SECOND, available_at, UTC_TIMESTAMP()),
			(SELECT TIMESTAMPDIFF(SECOND, completed_at, NOW()) FROM ` + table + ` WHERE id = job.depends_on))`
}

// newestPending returns the highest id of a handler's pending jobs, or 0.
func (s *Store) newestPending(ctx context.Context, handler string) (id int64, err error) {
	err = s.DB.Pool().GetContext(ctx, &id, `SELECT IFNULL((SELECT id FROM `+s.DB.Table("jobs")+` FORCE INDEX (idx_handler_status)
		WHERE handler = ? AND status = 'pending' ORDER BY id DESC LIMIT 1), 0)`, handler)
	return id, database.Wrap(err, "look for more jobs of %s", handler)
}

// RestoreHash undoes what markReturned does to a unique job.
const RestoreHash = `payload_hash = IF(payload_hash = '', SHA2(payload, 256), payload_hash), `

// markReturned notes the jobs whose handlers have returned. A unique one loses its hash until its result is written,
// or the plugin would drop a dispatch in favour of a job that has already run.
func markReturned(ctx context.Context, tx *database.Tx, entries []*rows.Entry) (err error) {
	var ids, tokens, unique []int64
	for _, entry := range entries {
		if entry.Event != rows.Returned {
			continue
		}
		if ids = append(ids, entry.Job.ID); len(tokens) == 0 || tokens[len(tokens)-1] != entry.Job.Token {
			tokens = append(tokens, entry.Job.Token)
		}
		if entry.Unique {
			unique = append(unique, entry.Job.ID)
		}
	}
	if len(unique) > 0 {
		_, err = tx.ExecContext(ctx, `UPDATE `+tx.Table("jobs")+` FORCE INDEX (PRIMARY) SET payload_hash = ''
			WHERE id IN `+database.IDList(unique)+` AND status = 'processing' AND payload_hash = SHA2(payload, 256)`)
	}
	if len(ids) > 0 && err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE `+tx.Table("worker_claims")+` FORCE INDEX (PRIMARY) SET returned = TRUE
			WHERE job_id IN `+database.IDList(ids)+` AND token IN `+database.IDList(tokens))
	}
	return err
}
