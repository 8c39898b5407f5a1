package queue

import (
	"context"
	"encoding/json"
	"math"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// logDetail is the part of a log row that depends on its event. A nil field is NULL.
type logDetail struct {
	attempt, duration, memory, message, class, trace, context any
}

// insertLogs writes the rows that the plugin's worker would have, and returns the id of the first.
func insertLogs(ctx context.Context, tx *database.Tx, entries []*rows.Entry, modifier string) (int64, error) {
	logs := database.Insert{Verb: "INSERT" + modifier, Into: tx.Table("logs") + ` (event, job_id, handler, queue, attempt, duration_ms,
		memory_peak_kb, workflow_id, step_index, error_message, error_class, error_trace, context)`}
	for _, entry := range entries {
		job := entry.Job
		log := func(event string, d logDetail) {
			logs.Add(`(?,?,?,?,?,?,?,?,?,?,?,?,?)`, event, job.ID, job.Handler.Name, job.Queue, d.attempt, d.duration,
				d.memory, database.Nullable(job.WorkflowID), database.Nullable(job.StepIndex), d.message, d.class, d.trace, d.context)
		}
		plain := logDetail{attempt: int64(job.Attempt), context: noteContext(entry.Note)}

		switch entry.Event {
		case rows.Started:
			log("started", plain)
		case rows.Completed:
			plain.duration, plain.memory = durationMillis(entry), database.Nullable(entry.MemoryKB)
			log("completed", plain)
		case rows.Retried:
			log("failed", withFailure(plain, entry))
			log("retried", plain)
		case rows.Buried:
			log("buried", withFailure(plain, entry))
		case rows.Snoozed, rows.StaleRetried:
			log("retried", plain)
		case rows.StaleBuried:
			log("buried", logDetail{message: entry.Failure.Message})
		case rows.Returned, rows.HandedBack, rows.LeftToEngine, rows.Dropped:
		}
	}
	return logs.Exec(ctx, tx)
}

func withFailure(detail logDetail, entry *rows.Entry) logDetail {
	detail.duration = durationMillis(entry)
	detail.message = database.FitText(entry.Failure.Message, database.TextBytes)
	detail.class = database.OrNull(database.FitText(entry.Failure.Class, database.ClassBytes))
	detail.trace = database.OrNull(database.FitText(entry.Failure.Trace, database.TextBytes))
	return detail
}

func durationMillis(entry *rows.Entry) int64 {
	return min(entry.Duration.Milliseconds(), math.MaxUint32)
}

// noteContext has the shape of the plugin's own notes.
func noteContext(note string) any {
	if note == "" {
		return nil
	}
	encoded, _ := json.Marshal(map[string]string{"message": database.FitText(note, database.TextBytes)}) // strings always encode
	return string(encoded)
}

// CountNotes returns how many of a job's retries were logged with a note that has this text.
func (s *Store) CountNotes(ctx context.Context, job *attempt.Job, text string) (n int, err error) {
	err = s.DB.Pool().GetContext(ctx, &n, `SELECT COUNT(*) FROM `+s.DB.Table("logs")+` FORCE INDEX (idx_job)
		WHERE job_id = ? AND event = 'retried' AND TO_SECONDS(created_at) >= ? AND LOCATE(?, context)`, job.ID, job.Created, text)
	return n, database.Wrap(err, "count the retries of job %d", job.ID)
}
