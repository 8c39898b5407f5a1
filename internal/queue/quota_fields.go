package queue

import (
	"context"
	"database/sql"
	"encoding/json"
	"maps"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// QuotaFields returns the JSON in which a job's quotas find its key and its units: the payload, and for a workflow's step
// the state too. It is nil for a job that is gone or unreadable, which waits for nothing.
func (s *Store) QuotaFields(ctx context.Context, id int64) (fields []byte, err error) {
	err = s.eachWithQuotaFields(ctx, []int64{id}, jobs.MaxPayloadSize, func(job *rows.Stored) { fields = job.Payload })
	return fields, err
}

// EachWithQuotaFields visits those of the jobs that exist, with little but their QuotaFields as their Payload.
func (s *Store) EachWithQuotaFields(ctx context.Context, ids []int64, visit func(*rows.Stored)) error {
	return s.eachWithQuotaFields(ctx, ids, inlinePayload, visit)
}

// eachWithQuotaFields reads alone each job that has more bytes than inline, to bound its memory.
func (s *Store) eachWithQuotaFields(ctx context.Context, ids []int64, inline int, visit func(*rows.Stored)) error {
	if len(ids) == 0 {
		return nil
	}
	var large []int64
	var job rows.Stored
	var state []byte
	// The plugin sets no bound on a state, and a step's key must be known however large that is.
	query := `SELECT id, handler, IFNULL(` + schema.DueSince + `, 0), IF(LENGTH(payload) <= ?, payload, NULL),
			IF(workflow_id IS NULL, '', (SELECT IF(? OR LENGTH(state) <= ?, state, NULL) FROM ` + s.DB.Table("workflows") + ` WHERE id = job.workflow_id))
		FROM ` + s.DB.Table("jobs") + ` job FORCE INDEX (PRIMARY) WHERE id IN ` + database.IDList(ids)
	isAlone := inline == jobs.MaxPayloadSize
	err := s.DB.Each(ctx, query, []any{inline, isAlone, inline}, func(row *sql.Rows) error {
		if err := row.Scan(&job.ID, &job.Need.Handler, &job.DueAt, &job.Payload, &state); err != nil {
			return err
		}
		if !isAlone && (job.Payload == nil || state == nil) {
			large = append(large, job.ID)
			return nil
		}
		if job.Payload != nil {
			job.Payload, _ = jobs.DecodePayload(job.Payload) // its claim gives the cause
		}
		if job.Payload != nil && len(state) > 0 {
			job.Payload = stepFields(job.Payload, state)
		}
		visit(&job)
		return nil
	})
	err = database.Wrap(err, "read payloads")
	for i := 0; i < len(large) && err == nil; i++ {
		err = s.eachWithQuotaFields(ctx, large[i:i+1], jobs.MaxPayloadSize, visit)
	}
	return err
}

// stepFields lays over a workflow's state the item of a for-each branch, and over that the step's own payload.
func stepFields(payload, state []byte) []byte {
	var branch struct {
		ForEach struct{ Item json.RawMessage } `json:"__for_each"`
	}
	_ = json.Unmarshal(payload, &branch) // most steps are no branch
	fields := map[string]json.RawMessage{}
	for _, layer := range [][]byte{state, branch.ForEach.Item, payload} {
		var own map[string]json.RawMessage
		_ = json.Unmarshal(layer, &own) // only an object has fields
		maps.Copy(fields, own)
	}
	merged, _ := json.Marshal(fields) // they have just been decoded
	return merged
}
