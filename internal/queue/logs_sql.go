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
				d.memory, job.WorkflowID, job.StepIndex, d.message, d.class, d.trace, d.context)
		}
		plain := logDetail{attempt: int64(job.Attempt), context: noteContext(entry)}

		switch entry.Event {
		case rows.Started:
			log("started", plain)
		case rows.Completed:
			plain.duration, plain.memory = durationMillis(entry), entry.MemoryKB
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

// noteContext has the shape of the plugin's own notes. The keys are a stored format.
func noteContext(entry *rows.Entry) any {
	if entry.Note == "" {
		return nil
	}
	note := struct {
		Message   string `json:"message"`
		FreeRetry bool   `json:"free_retry,omitempty"`
		Status    int    `json:"status,omitempty"`
		Host      string `json:"host,omitempty"`
	}{Message: database.FitText(entry.Note, database.TextBytes)}
	if signal := entry.FreeRetry; signal != nil {
		note.FreeRetry, note.Status, note.Host = true, signal.Status, signal.Host
	}
	encoded, _ := json.Marshal(note) // strings always encode
	return string(encoded)
}

// CountFreeRetries returns how many a job has had. Rows from before the key free_retry show them only by their message.
func (s *Store) CountFreeRetries(ctx context.Context, job *attempt.Job) (n int, err error) {
	err = s.DB.Pool().GetContext(ctx, &n, `SELECT COUNT(*) FROM `+s.DB.Table("logs")+` FORCE INDEX (idx_job)
		WHERE job_id = ? AND event = 'retried' AND TO_SECONDS(created_at) >= ?
			AND (LOCATE('"free_retry":', context) OR LOCATE('It was told to retry later, so this attempt is not counted', context))`, job.ID, job.Created)
	return n, database.Wrap(err, "count the retries of job %d", job.ID)
}
