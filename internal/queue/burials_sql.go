package queue

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/jobs"
)

const (
	// listenerRow is in worker_state while the site listens for burials, which a worker without PHP cannot see for itself.
	listenerRow = `name = 'burial_listener'`
	// burialExpired is the condition that no worker with PHP has come for a burial.
	burialExpired = `buried_at < UTC_TIMESTAMP() - INTERVAL 1 DAY`
)

// NoteBurialListener tells the fleet whether to store burials.
func (s *Store) NoteBurialListener(ctx context.Context, listens bool) error {
	noted, err := hasBurialListener(ctx, s.DB)
	switch {
	case err != nil || noted == listens:
	case listens:
		_, err = s.DB.Pool().ExecContext(ctx, `INSERT IGNORE INTO `+s.DB.Table("worker_state")+` VALUES ('burial_listener', '')`)
	default:
		_, err = s.DB.Pool().ExecContext(ctx, `DELETE FROM `+s.DB.Table("worker_state")+` WHERE `+listenerRow)
	}
	return database.Wrap(err, "note whether the site listens for burials")
}

func hasBurialListener(ctx context.Context, db database.Reader) (listens bool, err error) {
	err = db.Querier().QueryRowxContext(ctx, `SELECT COUNT(*) FROM `+db.Table("worker_state")+` WHERE `+listenerRow).Scan(&listens)
	return listens, err
}

// storeBurials keeps the burials of a write for the site's listeners, if it has any. The claims must not have ended yet.
func storeBurials(ctx context.Context, tx *database.Tx, write *rows.Write) error {
	entries := map[int64]*rows.Entry{}
	var ids []int64
	for _, entry := range write.Entries {
		isOurs := entry.Applied && (entry.Event == rows.Buried || entry.Event == rows.StaleBuried)
		if isOurs || (!entry.Applied && entry.Job.BelongsToEngine()) {
			entries[entry.Job.ID], ids = entry, append(ids, entry.Job.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	if !write.HasBurialListener {
		if listens, err := hasBurialListener(ctx, tx); !listens {
			return err
		}
	}

	burials := database.Insert{Into: tx.Table("worker_burials") + ` (burial, worker_id, buried_at)`}
	err := tx.Each(ctx, `SELECT job.id, TO_SECONDS(job.created_at), job.queue, job.handler, job.attempts, job.workflow_id, job.batch_id,
			IFNULL(job.error_message, ''), IFNULL(claim.token, 0),
			(SELECT IFNULL(error_class, '') FROM `+tx.Table("logs")+` log FORCE INDEX (idx_job) WHERE log.job_id = job.id
				AND log.event = 'buried' AND log.attempt = claim.attempt AND log.created_at >= claim.claimed_at LIMIT 1)
		FROM `+tx.Table("jobs")+` job FORCE INDEX (PRIMARY) LEFT JOIN `+tx.Table("worker_claims")+` claim ON `+schema.SameJob+`
		WHERE job.id IN `+database.IDList(ids)+` AND job.status = 'buried' ORDER BY job.id`, nil, func(row *sql.Rows) error {
		var burial attempt.Burial
		var token int64
		var loggedClass sql.NullString
		job := &burial.Job
		err := row.Scan(&job.ID, &burial.Created, &job.Queue, &job.Handler, &job.Attempts, &job.WorkflowID, &job.BatchID,
			&burial.Cause.Message, &token, &loggedClass)
		if err != nil {
			return err
		}
		switch entry := entries[job.ID]; {
		case entry.Applied:
			burial.Cause.Class = database.FitText(entry.Failure.Class, database.ClassBytes)
		case token == 0 || token != entry.Job.Token:
			return nil // whoever ended the claim has seen to it
		case loggedClass.Valid:
			burial.Cause.Class = loggedClass.String
		case entry.Event == rows.LeftToEngine || !entry.Job.IsLast() || burial.Cause.Message == rows.BuriedByHand:
			return nil // it was buried from outside while it ran
		default:
			burial.Cause.Class = "RuntimeException" // its process died between the engine's burial and its log row
		}
		encoded, _ := json.Marshal(burial) // strings and numbers always encode
		burials.Add(`(?, 0, UTC_TIMESTAMP())`, string(encoded))
		return nil
	})
	if err == nil {
		_, err = burials.Exec(ctx, tx)
	}
	return err
}

// takeBurials reserves the oldest burials that no other live worker has reserved.
func (s *Store) takeBurials(ctx context.Context, workerID int64) (burials []attempt.Burial, err error) {
	err = s.reserve(ctx, workerID, "worker_burials", "burial", `NOT `+fleet.IsAlive(s.DB, "owed.worker_id"), `FOR UPDATE SKIP LOCKED`, func(id int64, encoded []byte) bool {
		burial := attempt.Burial{ID: id}
		_ = json.Unmarshal(encoded, &burial) // refusing a damaged row would block those behind it
		burials = append(burials, burial)
		return true
	})
	return burials, database.Wrap(err, "take burials")
}

// buriedPayload is [Store.Payload] for the job of a burial, and not for one that took its id after a truncation.
func (s *Store) buriedPayload(ctx context.Context, burial attempt.Burial) (payload []byte, err error) {
	err = s.DB.Pool().GetContext(ctx, &payload, `SELECT (SELECT payload FROM `+s.DB.Table("jobs")+`
		WHERE id = ? AND TO_SECONDS(created_at) = ? AND LENGTH(payload) <= ?)`, burial.Job.ID, burial.Created, jobs.MaxPayloadSize)
	return payload, database.Wrap(err, "read the payload of job %d", burial.Job.ID)
}

// pruneBurials drops the burials that nobody has come for. No more are then stored, until a worker with PHP asks again.
func (s *Store) pruneBurials(ctx context.Context) error {
	var last int64
	err := s.DB.Pool().GetContext(ctx, &last, `SELECT IFNULL(MAX(id), 0) FROM `+s.DB.Table("worker_burials")+` WHERE `+burialExpired)
	if err != nil || last == 0 {
		return database.Wrap(err, "prune %s", s.DB.TableName("worker_burials"))
	}
	if err := s.NoteBurialListener(ctx, false); err != nil {
		return err
	}
	return s.DB.Prune(ctx, "worker_burials", "id", fmt.Sprint(`id <= `, last))
}
