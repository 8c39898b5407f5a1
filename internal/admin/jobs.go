// Package admin has what the commands and the dashboard both ask of a site's tables, and do to them.
package admin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// PayloadStart returns the first characters of a job's payload.
func PayloadStart(ctx context.Context, db *database.DB, id, characters int64) (start string, err error) {
	err = db.Pool().GetContext(ctx, &start, `SELECT IFNULL((SELECT LEFT(payload, ?) FROM `+db.Table("jobs")+` WHERE id = ?), '')`, characters, id)
	return start, database.Wrap(err, "read the payload of job %d", id)
}

const jobColumns = `id, queue, handler, status, priority, attempts, max_attempts, created_at, available_at, reserved_at,
	completed_at, failed_at, error_message, workflow_id, step_index, depends_on, batch_id,
	concurrency_group, concurrency_limit, cost_units`

// shownColumns are all of a [Job].
func shownColumns(db database.Reader) string {
	job := db.Table("jobs")
	// The plugin resumes a workflow with a copy of the buried step, and would run both.
	replaced := job + `.status = 'buried' AND EXISTS (SELECT 1 FROM ` + job + ` later
		WHERE later.workflow_id = ` + job + `.workflow_id AND later.step_index = ` + job + `.step_index AND later.id > ` + job + `.id
		AND later.handler = ` + job + `.handler AND later.payload = ` + job + `.payload)`
	return jobColumns + `, IF(workflow_id IS NULL, '', IFNULL((SELECT CASE
		WHEN flow.status IN ('failed', 'cancelled', 'completed') THEN flow.status WHEN ` + replaced + ` THEN 'resumed' ELSE '' END
		FROM ` + db.Table("workflows") + ` flow WHERE flow.id = workflow_id), 'missing')) AS workflow_end`
}

// ReadJob returns a job, or nil if there is none with that id. It leaves out a payload of more than mostBytes.
func ReadJob(ctx context.Context, db *database.DB, id, mostBytes int64) (*JobDetail, error) {
	var found []*JobDetail
	err := db.Pool().SelectContext(ctx, &found, `SELECT `+shownColumns(db)+`, heartbeat_data, LENGTH(payload) AS payload_size,
		IF(LENGTH(payload) <= ?, payload, NULL) AS payload FROM `+db.Table("jobs")+` WHERE id = ?`, mostBytes, id)
	return cmp.Or(found...), database.Wrap(err, "read job %d", id)
}

// newest goes only by a query's statuses, and its handler or else its queues. Its cost does not depend on the size of the table.
func newest(ctx context.Context, db *database.DB, query JobQuery) ([]Job, error) {
	table := db.Table("jobs")
	var branches []string
	var args []any
	for _, r := range rangesOf(query) {
		branches = append(branches, `(SELECT id FROM `+table+` FORCE INDEX (`+r.index+`)
			WHERE `+r.condition+` AND id < ? ORDER BY id DESC LIMIT ?)`)
		args = append(append(args, r.args...), cmp.Or(query.Before, math.MaxInt64), query.Limit)
	}
	var jobs []Job
	err := db.Pool().SelectContext(ctx, &jobs, `SELECT STRAIGHT_JOIN `+shownColumns(db)+`
		FROM (SELECT DISTINCT id FROM (`+strings.Join(branches, ` UNION ALL `)+`) ranges ORDER BY id DESC LIMIT ?) newest
		JOIN `+table+` USING (id) ORDER BY id DESC`, append(args, query.Limit)...)
	return jobs, database.Wrap(err, "list jobs")
}

// indexRange is a stretch of an index.
type indexRange struct {
	index, condition string
	args             []any
}

// rangesOf splits a query into ranges that are each in the order of their ids. Within a queue that takes one for each
// status and priority. The priorities that the plugin never writes share two, which have to be sorted.
func rangesOf(query JobQuery) []indexRange {
	if len(query.Queues) == 0 && len(query.Statuses) == 0 && query.Handler == "" {
		return []indexRange{{"PRIMARY", `TRUE`, nil}}
	}
	var ranges []indexRange
	for _, status := range Statuses {
		if len(query.Statuses) > 0 && !slices.Contains(query.Statuses, status) {
			continue
		}
		if query.Handler != "" {
			ranges = append(ranges, indexRange{"idx_handler_status", `handler = ? AND status = ?`, []any{query.Handler, status}})
			continue
		}
		if len(query.Queues) == 0 {
			ranges = append(ranges, indexRange{"idx_status", `status = ?`, []any{status}})
		}
		for _, queue := range query.Queues {
			for _, priority := range []string{`< 0`, `= 0`, `= 1`, `= 2`, `= 3`, `> 3`} {
				ranges = append(ranges, indexRange{"idx_queue_claim", `queue = ? AND status = ? AND priority ` + priority, []any{queue, status}})
			}
		}
	}
	if len(ranges) == 0 {
		return []indexRange{{"PRIMARY", `FALSE`, nil}}
	}
	return ranges
}

// Time is when a job failed or completed, if that is how it stands, and otherwise when it was created.
func (j Job) Time() time.Time {
	ended := map[string]*time.Time{"completed": j.CompletedAt, "failed": j.FailedAt, "buried": j.FailedAt}[j.Status]
	return *cmp.Or(ended, j.CreatedAt, &time.Time{})
}

// Statuses are those that a job can have.
var Statuses = []string{"pending", "processing", "completed", "failed", "buried"}

// Job is a job's row as an operator sees it, without the payload. A nil field is NULL.
// AvailableAt is UTC. The other times are what the database's clock showed, labelled as UTC.
type Job struct {
	ID          int64
	Queue       string
	Handler     string
	Status      string
	Priority    int
	Attempts    int
	MaxAttempts int        `db:"max_attempts"`
	CreatedAt   *time.Time `db:"created_at"`
	AvailableAt *time.Time `db:"available_at"`
	ReservedAt  *time.Time `db:"reserved_at"`
	CompletedAt *time.Time `db:"completed_at"`
	FailedAt    *time.Time `db:"failed_at"`
	Error       *string    `db:"error_message"`
	WorkflowID  *int64     `db:"workflow_id"`
	StepIndex   *int64     `db:"step_index"`
	DependsOn   *int64     `db:"depends_on"`
	BatchID     *int64     `db:"batch_id"`
	Group       *string    `db:"concurrency_group"`
	GroupLimit  *int       `db:"concurrency_limit"`
	Cost        int64      `db:"cost_units"`
	// WorkflowEnd is "failed", "cancelled", "completed" or "missing" for a step whose workflow runs no more,
	// and "resumed" for one that a later job has replaced.
	WorkflowEnd string `db:"workflow_end"`
}

// WhyNoRetry is a sentence if a retry would leave the job pending for ever, or run a step twice.
func (j Job) WhyNoRetry() string {
	switch j.WorkflowEnd {
	case "":
		return ""
	case "resumed":
		return fmt.Sprintf("Job #%d is a step of workflow #%d, which was resumed with a later job for that step.", j.ID, *j.WorkflowID)
	case "failed":
		return fmt.Sprintf("Job #%d is a step of workflow #%d, which has failed. Resume that with `wp queuety workflow retry %[2]d`.", j.ID, *j.WorkflowID)
	}
	return fmt.Sprintf("Job #%d is a step of workflow #%d, which is %s, so it cannot run again.", j.ID, *j.WorkflowID, j.WorkflowEnd)
}

// JobDetail is a job with its long columns.
type JobDetail struct {
	Job
	PayloadSize int64 `db:"payload_size"`
	// Payload is as stored, or nil if it is larger than was asked for.
	Payload []byte
	// Progress is the JSON of the handler's last heartbeat.
	Progress *string `db:"heartbeat_data"`
}

// Surroundings are the facts outside a pending job's row that decide whether it can be claimed.
type Surroundings struct {
	Paused bool
	// WorkflowStatus is empty if the job has no workflow, or that is gone.
	WorkflowStatus string `db:"workflow_status"`
	BatchCancelled bool   `db:"batch_cancelled"`
	// Ahead counts the due jobs before it in its queue. MoreAhead reports that the count was cut short.
	Ahead     int
	MoreAhead bool `db:"more_ahead"`
}

// mostAhead is how many of the jobs before a job are looked at.
const mostAhead = 10000

// ReadSurroundings reads what a pending job's turn depends on.
func ReadSurroundings(ctx context.Context, db *database.DB, job Job) (around Surroundings, err error) {
	ahead := func(condition string) string {
		return `(SELECT available_at FROM ` + db.Table("jobs") + ` FORCE INDEX (idx_queue_claim)
			WHERE queue = ? AND status = 'pending' AND ` + condition + ` LIMIT ?)`
	}
	err = db.Pool().GetContext(ctx, &around, `SELECT
			(SELECT COUNT(*) > 0 FROM `+db.Table("queue_states")+` WHERE queue = ? AND paused) AS paused,
			IFNULL((SELECT status FROM `+db.Table("workflows")+` WHERE id = ?), '') AS workflow_status,
			(SELECT COUNT(cancelled_at) > 0 FROM `+db.Table("batches")+` WHERE id = ?) AS batch_cancelled,
			IFNULL(SUM(available_at <= UTC_TIMESTAMP()), 0) AS ahead, COUNT(*) >= ? AS more_ahead
		FROM (`+ahead(`priority > ?`)+` UNION ALL `+ahead(`priority = ? AND id < ?`)+`) earlier`,
		job.Queue, job.WorkflowID, job.BatchID, mostAhead,
		job.Queue, job.Priority, mostAhead, job.Queue, job.Priority, job.ID, mostAhead)
	return around, database.Wrap(err, "read what job %d waits for", job.ID)
}
