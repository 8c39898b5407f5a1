package queue

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// inlinePayload is the largest payload that Load reads. It bounds the memory of a claim.
const inlinePayload = 8 << 10

// Load reads those of the jobs that have the status, whole but for large payloads and Lane.Queue. It takes no lock.
// Their ties, which only PHP processes go by, cost a little more.
func (s *Store) Load(ctx context.Context, ids []int64, status string, withTies bool) (map[int64]*rows.Stored, error) {
	loaded := make(map[int64]*rows.Stored, len(ids))
	var job rows.Stored
	fields := append(scanFields(&job), &job.Need.Queue, &job.Lane.Priority, &job.WorkflowID, &job.StepIndex, &job.BatchID,
		&job.BatchCancelled, &job.Created, &job.PayloadSize, &job.Payload)
	ties := ``
	if withTies {
		ties, fields = `, `+tieColumns(s.DB), append(fields, &job.Ties.Unique, &job.Ties.Awaited, &job.Ties.ReadySeconds)
	}
	for chunk := range slices.Chunk(ids, database.LongestList) {
		query := `SELECT ` + scanColumns(s.DB) + `, queue, priority, workflow_id, step_index, batch_id,
				batch_id IS NOT NULL AND (SELECT cancelled_at FROM ` + s.DB.Table("batches") + ` WHERE id = job.batch_id) IS NOT NULL,
				IFNULL(TO_SECONDS(created_at), 0), LENGTH(payload), IF(LENGTH(payload) <= ?, payload, NULL)` + ties + `
			FROM ` + s.DB.Table("jobs") + ` job FORCE INDEX (PRIMARY) WHERE id IN ` + database.IDList(chunk) + ` AND status = ?`
		err := s.DB.Each(ctx, query, []any{inlinePayload, status}, func(row *sql.Rows) error {
			err := row.Scan(fields...)
			loaded[job.ID] = new(job)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("read jobs: %w", err)
		}
	}
	return loaded, nil
}

// Payload returns a job's payload as it is stored, or nil if the job is gone or the payload is too large.
func (s *Store) Payload(ctx context.Context, id int64) (payload []byte, err error) {
	err = s.DB.Pool().GetContext(ctx, &payload, `SELECT (SELECT payload FROM `+s.DB.Table("jobs")+` WHERE id = ? AND LENGTH(payload) <= ?)`, id, jobs.MaxPayloadSize)
	return payload, database.Wrap(err, "read the payload of job %d", id)
}

// DecodedPayload is Payload as JSON. An unreadable one is nil, and no error.
func (s *Store) DecodedPayload(ctx context.Context, id int64) ([]byte, error) {
	stored, err := s.Payload(ctx, id)
	payload, _ := jobs.DecodePayload(stored)
	return payload, err
}
