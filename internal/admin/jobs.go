package admin

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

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
