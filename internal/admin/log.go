package admin

import (
	"context"
	"encoding/json"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// LogEvents are those that a log row can have.
var LogEvents = []string{
	"started", "completed", "failed", "buried", "retried", "debug",
	"workflow_started", "workflow_completed", "workflow_failed", "workflow_paused", "workflow_resumed",
	"workflow_cancelled", "workflow_rewound", "workflow_forked", "workflow_deadline_exceeded",
}

// Log is a log row as an operator sees it. A nil field is NULL.
type Log struct {
	ID         int64
	Event      string
	Handler    string
	Queue      string
	JobID      *int64 `db:"job_id"`
	WorkflowID *int64 `db:"workflow_id"`
	StepIndex  *int64 `db:"step_index"`
	Attempt    *int64
	DurationMS *int64  `db:"duration_ms"`
	Error      *string `db:"error_message"`
	ErrorClass *string `db:"error_class"`
	Trace      *string `db:"error_trace"`
	// Context is JSON.
	Context   *string
	CreatedAt *time.Time `db:"created_at"`
}

// Note is what a worker has said of the row, such as why a retry costs no attempt.
func (l Log) Note() string {
	var note struct{ Message string }
	if l.Context != nil {
		_ = json.Unmarshal([]byte(*l.Context), &note) // other contexts have none
	}
	return note.Message
}

// LogQuery picks the log rows that meet all its conditions. A zero field picks all, except for Limit.
type LogQuery struct {
	JobID      int64
	WorkflowID int64
	Handler    string
	Event      string
	// Since is a time on the database's clock.
	Since       time.Time
	OldestFirst bool
	Limit       int
}

// Logs returns the log rows that a query picks, newest first unless it says otherwise.
func Logs(ctx context.Context, db *database.DB, query LogQuery) ([]Log, error) {
	index, where, args := "PRIMARY", `TRUE`, []any{}
	// The last condition that applies is likely to be the narrowest, so its index is read.
	for _, filter := range []struct {
		index, condition string
		value            any
	}{
		{"idx_created", `created_at >= ?`, database.OrNull(query.Since)},
		{"idx_event", `event = ?`, database.OrNull(query.Event)},
		{"idx_handler", `handler = ?`, database.OrNull(query.Handler)},
		{"idx_workflow", `workflow_id = ?`, database.OrNull(query.WorkflowID)},
		{"idx_job", `job_id = ?`, database.OrNull(query.JobID)},
	} {
		if filter.value != nil {
			index, where, args = filter.index, where+` AND `+filter.condition, append(args, filter.value)
		}
	}
	direction := ` DESC`
	if query.OldestFirst {
		direction = ` ASC`
	}
	order := `id` + direction
	if index == "idx_created" {
		order = `created_at` + direction + `, ` + order
	} else if !query.Since.IsZero() && query.JobID == 0 {
		first, err := firstLogSince(ctx, db, query.Since)
		if err != nil || first == 0 {
			return nil, err
		}
		where, args = where+` AND id >= ?`, append(args, first)
	}

	var logs []Log
	err := db.Pool().SelectContext(ctx, &logs, `SELECT id, event, handler, queue, job_id, workflow_id, step_index, attempt,
			duration_ms, error_message, error_class, error_trace, context, created_at
		FROM `+db.Table("logs")+` FORCE INDEX (`+index+`) WHERE `+where+` ORDER BY `+order+` LIMIT ?`, append(args, query.Limit)...)
	return logs, database.Wrap(err, "read the log")
}

// firstLogSince turns a time into an id, which every index can seek. It is 0 if no row is that new.
func firstLogSince(ctx context.Context, db *database.DB, since time.Time) (id int64, err error) {
	err = db.Pool().GetContext(ctx, &id, `SELECT IFNULL(MIN(id), 0) FROM `+db.Table("logs")+` FORCE INDEX (idx_created)
		WHERE created_at >= ?`, since)
	return id, database.Wrap(err, "find the log rows since %s", since.Format(time.DateTime))
}
