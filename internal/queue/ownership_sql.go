package queue

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// The plugin's row cannot say whose claim it shows: a job that is handed back and claimed again has the same
// status and attempt. So each claim has a row in worker_claims, with a token, written with the job's row.
// That row also holds what is needed to settle the job if its worker dies, without PHP or the payload.
// After a death it stays, with no worker, to count the crashes that the job has been part of.

// Orphan is a job that a dead worker had claimed.
type Orphan struct {
	// Job has no payload, and only as many settings as its claim recorded.
	Job *attempt.Job
	// Started reports that the attempt has its started row. One that has none may still have begun a moment before the end.
	Started bool
	// Returned reports that its handler had, so that only its deferred work was left.
	Returned bool
	// OwesBurial is what Job.OwesBurialIfStale said when it was claimed.
	OwesBurial bool
	// Crashes is how many other workers had died while they held the job.
	Crashes int
}

// DeadWorkers returns the fleet's, and those that hold claims without being known to it.
func (s *Store) DeadWorkers(ctx context.Context) ([]int64, error) {
	var ids []int64
	err := s.DB.Pool().SelectContext(ctx, &ids, `SELECT id FROM (SELECT id FROM `+s.DB.Table("worker_workers")+`
			UNION SELECT worker_id FROM `+s.DB.Table("worker_claims")+` WHERE worker_id <> 0) known
		WHERE NOT `+fleet.IsAlive(s.DB, "known.id"))
	return ids, database.Wrap(err, "look for dead workers")
}

// Orphans returns the jobs that a worker has claimed, but for those that it is known to hold.
func (s *Store) Orphans(ctx context.Context, workerID int64, claimed []int64) ([]Orphan, error) {
	query := `SELECT claim.job_id, claim.token, claim.attempt, claim.is_last, claim.retry_seconds, claim.returned, claim.owes_burial, claim.crashes,
			IFNULL(job.handler, ''), IFNULL(job.queue, ''), job.workflow_id, job.step_index, job.batch_id,
			(SELECT COUNT(*) > 0 FROM ` + s.DB.Table("logs") + ` log FORCE INDEX (idx_job) WHERE log.job_id = claim.job_id
				AND log.event = 'started' AND log.attempt = claim.attempt AND log.created_at >= claim.claimed_at)
		FROM ` + s.DB.Table("worker_claims") + ` claim LEFT JOIN ` + s.DB.Table("jobs") + ` job ON job.id = claim.job_id
		WHERE claim.worker_id = ? AND (claim.job_id IN ` + database.IDList(claimed) + `) IS NOT TRUE ORDER BY claim.job_id`
	var orphans []Orphan
	err := s.DB.Each(ctx, query, []any{workerID}, func(row *sql.Rows) error {
		job := &attempt.Job{}
		orphan := Orphan{Job: job}
		var isLast bool
		var retrySeconds int64
		err := row.Scan(&job.ID, &job.Token, &job.Attempt, &isLast, &retrySeconds, &orphan.Returned, &orphan.OwesBurial, &orphan.Crashes,
			&job.Handler.Name, &job.Queue, &job.WorkflowID, &job.StepIndex, &job.BatchID, &orphan.Started)
		if job.RetryDelay = time.Duration(retrySeconds) * time.Second; !isLast {
			job.Settings.MaxAttempts = job.Attempt + 1
		}
		orphans = append(orphans, orphan)
		return err
	})
	return orphans, database.Wrap(err, "read the claims of a worker")
}

func own(ctx context.Context, tx *database.Tx, workerID int64, jobs []*attempt.Job) error {
	claims := database.Insert{Verb: "REPLACE", Into: tx.Table("worker_claims") +
		` (job_id, job_created, worker_id, token, attempt, crashes, is_last, retry_seconds, owes_burial, claimed_at)`}
	for _, job := range jobs {
		claims.Add(`(?,?,?,?,?,?,?,?,?,NOW())`, job.ID, job.Created, workerID, job.Token, int64(job.Attempt), int64(job.Crashes),
			job.IsLast(), policy.WholeSeconds(job.RetryDelay), job.OwesBurialIfStale())
	}
	_, err := claims.Exec(ctx, tx)
	return err
}

// disown ends the claims of the entries, whether or not their jobs' rows still showed them.
func disown(ctx context.Context, tx *database.Tx, write *rows.Write) error {
	// A scan of this small table would look cheaper to the optimizer, but it waits for other workers' rows, and deadlocks.
	table := tx.Table("worker_claims") + ` FORCE INDEX (PRIMARY)`
	type group struct {
		statement string
		token     int64
	}
	groups := map[group][]int64{}
	for _, entry := range write.Entries {
		const keep = ` SET worker_id = 0, token = 0`
		statement := `DELETE ` + tx.Table("worker_claims") + ` FROM ` + table
		switch {
		case !entry.Event.EndsClaim():
			continue
		case entry.Applied && (entry.Crashed || (write.DeadWorker != 0 && entry.Event != rows.StaleBuried)):
			statement = `UPDATE ` + table + keep + `, crashes = LEAST(crashes + 1, 255)`
		case entry.Applied && entry.Event == rows.HandedBack && entry.Job.Crashes > 0:
			statement = `UPDATE ` + table + keep
		}
		key := group{statement, entry.Job.Token}
		groups[key] = append(groups[key], entry.Job.ID)
	}

	conditions := map[string]string{}
	for key, ids := range groups {
		conditions[key.statement] += ` OR (job_id IN ` + database.IDList(ids) + ` AND token IN ` + database.IDList([]int64{key.token}) + `)`
	}
	for _, statement := range slices.Sorted(maps.Keys(conditions)) {
		if _, err := tx.ExecContext(ctx, statement+` WHERE FALSE`+conditions[statement]); err != nil {
			return err
		}
	}
	return nil
}

// runningJob is a row whose status is processing.
type runningJob struct {
	attempt int
	// token is 0 for the claim of one of the plugin's workers.
	token   int64
	created time.Time
	// createdNumber is created as attempt.Job has it.
	createdNumber int64
	// completedBefore reports a job that completed once and was then revived.
	completedBefore bool
}

func (r runningJob) shows(job *attempt.Job, hasToken bool) bool {
	return r.attempt == job.Attempt && (r.token == job.Token || !hasToken)
}

// runningJobs returns those of the jobs that are running. The query ends with more.
func runningJobs(ctx context.Context, db database.Reader, ids []int64, more string) (map[int64]runningJob, error) {
	running := make(map[int64]runningJob, len(ids))
	if len(ids) == 0 {
		return running, nil
	}
	query := `SELECT job.id, job.attempts, IFNULL(claim.token, 0), job.created_at, IFNULL(TO_SECONDS(job.created_at), 0), job.completed_at IS NOT NULL
		FROM ` + db.Table("jobs") + ` job FORCE INDEX (PRIMARY)
		LEFT JOIN ` + db.Table("worker_claims") + ` claim FORCE INDEX (PRIMARY) ON ` + schema.SameJob + ` AND claim.attempt = job.attempts
		WHERE job.id IN ` + database.IDList(ids) + ` AND job.status = 'processing' ` + more
	var id int64
	var job runningJob
	return running, db.Each(ctx, query, nil, func(row *sql.Rows) error {
		err := row.Scan(&id, &job.attempt, &job.token, &job.created, &job.createdNumber, &job.completedBefore)
		running[id] = job
		return err
	})
}

// tokens returns the tokens of the claims on the jobs.
func (s *Store) tokens(ctx context.Context, ids []int64) (map[int64]int64, error) {
	tokens := map[int64]int64{}
	return tokens, s.DB.Each(ctx, `SELECT job_id, token FROM `+s.DB.Table("worker_claims")+` WHERE job_id IN `+database.IDList(ids), nil,
		func(row *sql.Rows) error {
			var id, token int64
			err := row.Scan(&id, &token)
			tokens[id] = token
			return err
		})
}
