package wpdb

import (
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Logs returns the log rows that a query picks, newest first unless it says otherwise.
func (s *Store) Logs(ctx context.Context, query rows.LogQuery) ([]rows.Log, error) {
	index, where, args := "PRIMARY", `TRUE`, []any{}
	// The last condition that applies is likely to be the narrowest, so its index is read.
	for _, filter := range []struct {
		index, condition string
		value            any
	}{
		{"idx_created", `created_at >= ?`, orNull(query.Since)},
		{"idx_event", `event = ?`, orNull(query.Event)},
		{"idx_handler", `handler = ?`, orNull(query.Handler)},
		{"idx_workflow", `workflow_id = ?`, orNull(query.WorkflowID)},
		{"idx_job", `job_id = ?`, orNull(query.JobID)},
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
		first, err := s.firstLogSince(ctx, query.Since)
		if err != nil || first == 0 {
			return nil, err
		}
		where, args = where+` AND id >= ?`, append(args, first)
	}

	var logs []rows.Log
	err := s.db.pool.SelectContext(ctx, &logs, `SELECT id, event, handler, queue, job_id, workflow_id, step_index, attempt,
			duration_ms, error_message, error_class, error_trace, context, created_at
		FROM `+s.db.table("logs")+` FORCE INDEX (`+index+`) WHERE `+where+` ORDER BY `+order+` LIMIT ?`, append(args, query.Limit)...)
	return logs, wrap(err, "read the log")
}

// firstLogSince turns a time into an id, which every index can seek. It is 0 if no row is that new.
func (s *Store) firstLogSince(ctx context.Context, since time.Time) (id int64, err error) {
	err = s.db.pool.GetContext(ctx, &id, `SELECT IFNULL(MIN(id), 0) FROM `+s.db.table("logs")+` FORCE INDEX (idx_created)
		WHERE created_at >= ?`, since)
	return id, wrap(err, "find the log rows since %s", since.Format(time.DateTime))
}
