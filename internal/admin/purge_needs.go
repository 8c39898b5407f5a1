package admin

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// leastWindow is how long every completed log row is kept. It serves the short limits that only a job still to come
// will bring, and the plugin's own workers, which admit a job by its handler's last hour.
const leastWindow = time.Hour

// unneededJobs returns those of the completed jobs that may go. The conditions are scalar subqueries,
// because the optimizer may answer an EXISTS by reading a whole table.
func unneededJobs(ctx context.Context, db database.Reader, ids []int64, age time.Duration, hasMachines bool) ([]int64, error) {
	jobs := db.Table("jobs")
	// A job whose parent is gone waits for ever, and one that is buried, or completed but not yet old, may be retried.
	query := `SELECT id, IFNULL(batch_id, 0) FROM ` + jobs + ` job FORCE INDEX (PRIMARY) WHERE id IN ` + database.IDList(ids) + `
		AND (SELECT 1 FROM ` + jobs + ` child FORCE INDEX (idx_depends) WHERE child.depends_on = job.id
			AND (child.status <> 'completed' OR child.completed_at >= NOW() - INTERVAL ? SECOND) LIMIT 1) IS NULL
		AND (SELECT 1 FROM ` + db.Table("batches") + ` batch WHERE batch.id = job.batch_id AND batch.finished_at IS NULL) IS NULL
		AND ` + inNoOpenWorkflow(db, "job")
	if hasMachines {
		query += ` AND (handler <> '__queuety_state_machine_action' OR (SELECT 1 FROM ` + db.Table("state_machine_events") + ` happened
			JOIN ` + db.Table("state_machines") + ` machine ON machine.id = happened.machine_id
			WHERE happened.job_id = job.id AND machine.status NOT IN ('completed', 'failed', 'cancelled') LIMIT 1) IS NULL)`
	}
	// The engine completes a step's row before it is done with it.
	query += ` AND (SELECT 1 FROM ` + db.Table("worker_claims") + ` claim WHERE ` + schema.SameJob + ` AND claim.worker_id <> 0) IS NULL`

	var unneeded []int64
	batchOf := map[int64]int64{}
	err := db.Each(ctx, query, []any{policy.WholeSeconds(age)}, func(row *sql.Rows) error {
		var id, batch int64
		err := row.Scan(&id, &batch)
		unneeded, batchOf[id] = append(unneeded, id), batch
		return err
	})
	if err != nil {
		return nil, err
	}
	// Callbacks are read last, since a batch's are stored in the commit that finishes it.
	owedJobs, owedBatches, err := owedCallbacks(ctx, db)
	return slices.DeleteFunc(unneeded, func(id int64) bool { return owedJobs[id] || owedBatches[batchOf[id]] }), err
}

// owedCallbacks returns the jobs and the batches whose callbacks have yet to run.
func owedCallbacks(ctx context.Context, db database.Reader) (jobs, batches map[int64]bool, err error) {
	jobs, batches = map[int64]bool{}, map[int64]bool{}
	err = db.Each(ctx, `SELECT callback FROM `+db.Table("worker_callbacks"), nil, func(row *sql.Rows) error {
		var encoded sql.RawBytes
		var callback attempt.Callback
		err := row.Scan(&encoded)
		_ = json.Unmarshal(encoded, &callback) // a damaged one does nothing, so it needs nothing
		jobs[callback.JobID], batches[callback.BatchID] = true, true
		return err
	})
	delete(batches, 0)
	return jobs, batches, err
}

// unneededLogs returns those of the old log rows that may go. A job keeps its history for as long as it exists.
func unneededLogs(ctx context.Context, db database.Reader, ids []int64, ask PurgeQuery) (unneeded []int64, err error) {
	stored, err := admission.Rules(ctx, db)
	if err != nil {
		return nil, err
	}
	// The start of a window is worked out as the limiter does, in two ways, for the changes of daylight saving time.
	const inWindow = `log.created_at >= LEAST(NOW() - INTERVAL ? SECOND, FROM_UNIXTIME(UNIX_TIMESTAMP() - ?))`
	counted, args := inWindow, []any{policy.WholeSeconds(leastWindow), policy.WholeSeconds(leastWindow)}
	// Overruled limits count too, since they return when the stronger one is unset.
	for _, rule := range slices.Concat(stored, ask.Declared) {
		if seconds := policy.WholeSeconds(rule.Limit.Span()) + 2; rule.Limit.Max > 0 {
			counted += ` OR (log.handler = ? AND ` + inWindow + `)`
			args = append(args, rule.Handler, seconds, seconds)
		}
	}
	err = sqlx.SelectContext(ctx, db.Querier(), &unneeded, `SELECT id FROM `+db.Table("logs")+` log FORCE INDEX (PRIMARY)
		WHERE id IN `+database.IDList(ids)+` AND NOT (log.event = 'completed' AND (`+counted+`))
			AND (SELECT 1 FROM `+db.Table("jobs")+` job WHERE job.id = log.job_id) IS NULL
			AND `+inNoOpenWorkflow(db, "log"), args...)
	return unneeded, err
}

// inNoOpenWorkflow is that condition on the row with the alias. A failed workflow is open: when it is retried,
// the engine counts its completed jobs.
func inNoOpenWorkflow(db database.Reader, alias string) string {
	return `(SELECT 1 FROM ` + db.Table("workflows") + ` flow
		WHERE flow.id = ` + alias + `.workflow_id AND flow.status NOT IN ('completed', 'cancelled')) IS NULL`
}
