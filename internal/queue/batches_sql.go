package queue

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// batch is a locked row of an unfinished batch.
type batch struct {
	ID           int64
	PendingJobs  int64     `db:"pending_jobs"`
	FailedJobs   int64     `db:"failed_jobs"`
	FailedJobIDs []byte    `db:"failed_job_ids"`
	Options      []byte    `db:"options"`
	CreatedAt    time.Time `db:"created_at"`
}

// countInBatches counts the members that have ended, and notes the callbacks that this makes due.
// The row lock decides which worker's member is the first to fail and which the last to end.
func countInBatches(ctx context.Context, tx *database.Tx, entries []*rows.Entry, claimed map[int64]runningJob) error {
	members := map[int64][]*rows.Entry{}
	for _, entry := range entries {
		if entry.Job.BatchID == nil || !entry.Event.EndsJob() {
			continue
		}
		if claimed[entry.Job.ID].completedBefore {
			if counted, err := wasCounted(ctx, tx, entry.Job); err != nil {
				return err
			} else if counted {
				continue
			}
		}
		members[*entry.Job.BatchID] = append(members[*entry.Job.BatchID], entry)
	}
	if len(members) == 0 {
		return nil
	}

	var batches []batch
	err := tx.SelectContext(ctx, &batches, `SELECT id, pending_jobs, failed_jobs, failed_job_ids, options, created_at
		FROM `+tx.Table("batches")+` FORCE INDEX (PRIMARY)
		WHERE id IN `+database.IDList(slices.Collect(maps.Keys(members)))+` AND finished_at IS NULL FOR UPDATE`)
	if err != nil {
		return err
	}
	for _, b := range batches {
		finished := b.count(members[b.ID])
		_, err := tx.ExecContext(ctx, `UPDATE `+tx.Table("batches")+`
			SET pending_jobs = ?, failed_jobs = ?, failed_job_ids = ?, finished_at = IF(?, NOW(), NULL) WHERE id = ?`,
			b.PendingJobs, b.FailedJobs, string(b.FailedJobIDs), finished, b.ID)
		if err != nil {
			return err
		}
	}
	return nil
}

// wasCounted reports whether a member's earlier completion was counted. The plugin's worker completes a job
// before its middleware is done, and does not count it if that then throws.
func wasCounted(ctx context.Context, tx *database.Tx, job *attempt.Job) (counted bool, err error) {
	err = tx.GetContext(ctx, &counted, `SELECT IFNULL(MIN(failures), 0) = 0
		FROM (SELECT SUM(event IN ('failed', 'buried')) AS failures FROM `+tx.Table("logs")+`
			WHERE job_id = ? AND attempt < ? GROUP BY attempt HAVING SUM(event = 'completed') > 0) completions`, job.ID, job.Attempt)
	return counted, err
}

// count applies ended members to the counters, and reports whether the batch is then finished.
func (b *batch) count(members []*rows.Entry) (finished bool) {
	// As in the plugin, a column that is not the JSON it should be counts as empty.
	var options map[string]any
	var failed []int64
	_ = json.Unmarshal(b.Options, &options)
	_ = json.Unmarshal(b.FailedJobIDs, &failed)
	owe := func(entry *rows.Entry, kind string) {
		if _, named := options[kind].(string); named {
			entry.Callbacks = append(entry.Callbacks, attempt.Callback{
				Kind: kind, JobID: entry.Job.ID, BatchID: b.ID, Created: b.CreatedAt.Format(time.DateTime),
			})
		}
	}

	for _, entry := range members {
		if finished || slices.Contains(failed, entry.Job.ID) {
			continue // a revived member was counted when it was buried
		}
		if entry.Event != rows.Completed {
			failed = append(failed, entry.Job.ID)
			if b.FailedJobs++; b.FailedJobs == 1 {
				owe(entry, "catch")
			}
		}
		b.PendingJobs = max(b.PendingJobs-1, 0)
		if finished = b.PendingJobs == 0; finished {
			if b.FailedJobs == 0 || !slices.Contains([]any{nil, false, 0.0, "", "0"}, options["allow_failures"]) {
				owe(entry, "then")
			}
			owe(entry, "finally")
		}
	}
	if len(failed) > 0 {
		b.FailedJobIDs, _ = json.Marshal(failed) // numbers always encode
	}
	return finished
}
