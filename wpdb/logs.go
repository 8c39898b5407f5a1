package wpdb

import (
	"context"
	"encoding/json"
	"math"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// logDetail is the part of a log row that depends on its event. A nil field is NULL.
type logDetail struct {
	attempt, duration, memory, message, class, trace, context any
}

// insertLogs writes the rows that the plugin's worker would have, and returns the id of the first.
func (s *Store) insertLogs(ctx context.Context, tx *transaction, entries []*rows.Entry, modifier string) (int64, error) {
	logs := insert{verb: "INSERT" + modifier, into: s.db.table("logs") + ` (event, job_id, handler, queue, attempt, duration_ms,
		memory_peak_kb, workflow_id, step_index, error_message, error_class, error_trace, context)`}
	for _, entry := range entries {
		job := entry.Job
		log := func(event string, d logDetail) {
			logs.add(`(?,?,?,?,?,?,?,?,?,?,?,?,?)`, event, job.ID, job.Handler.Name, job.Queue, d.attempt, d.duration,
				d.memory, nullable(job.WorkflowID), nullable(job.StepIndex), d.message, d.class, d.trace, d.context)
		}
		plain := logDetail{attempt: int64(job.Attempt), context: noteContext(entry.Note)}

		switch entry.Event {
		case rows.Started:
			log("started", plain)
		case rows.Completed:
			plain.duration, plain.memory = durationMillis(entry), nullable(entry.MemoryKB)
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
	return logs.exec(ctx, tx)
}

func withFailure(detail logDetail, entry *rows.Entry) logDetail {
	detail.duration = durationMillis(entry)
	detail.message = fitText(entry.Failure.Message, textBytes)
	detail.class = orNull(fitText(entry.Failure.Class, classBytes))
	detail.trace = orNull(fitText(entry.Failure.Trace, textBytes))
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
	encoded, _ := json.Marshal(map[string]string{"message": fitText(note, textBytes)}) // strings always encode
	return string(encoded)
}

func nullable(n *int64) any {
	if n == nil {
		return nil
	}
	return *n
}
