package wpdb

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// The plugin's row cannot say whose claim it shows: a job that is handed back and claimed again has the same
// status and attempt. So each claim has a row in worker_claims, with a token, written with the job's row.
// That row also holds what is needed to settle the job if its worker dies, without PHP or the payload.
// After a death it stays, with no worker, to count the crashes that the job has been part of.

// sameJob joins a claim to its job, and not to one that took the id after a truncation.
const sameJob = `claim.job_id = job.id AND claim.job_created = IFNULL(TO_SECONDS(job.created_at), 0)`

func (c *Claim) own(ctx context.Context, workerID int64, jobs []*attempt.Job) error {
	claims := insert{verb: "REPLACE", into: c.db.table("worker_claims") +
		` (job_id, job_created, worker_id, token, attempt, crashes, is_last, retry_seconds, owes_burial, claimed_at)`}
	for _, job := range jobs {
		claims.add(`(?,?,?,?,?,?,?,?,?,NOW())`, job.ID, job.Created, workerID, job.Token, int64(job.Attempt), int64(job.Crashes),
			job.IsLast(), policy.WholeSeconds(job.RetryDelay), job.OwesBurialIfStale())
	}
	_, err := claims.exec(ctx, c.tx)
	return err
}

// disown ends the claims of the entries, whether or not their jobs' rows still showed them.
func (s *Store) disown(ctx context.Context, tx *transaction, write *rows.Write) error {
	// A scan of this small table would look cheaper to the optimizer, but it waits for other workers' rows, and deadlocks.
	table := s.db.table("worker_claims") + ` FORCE INDEX (PRIMARY)`
	type group struct {
		statement string
		token     int64
	}
	groups := map[group][]int64{}
	for _, entry := range write.Entries {
		const keep = ` SET worker_id = 0, token = 0`
		statement := `DELETE ` + s.db.table("worker_claims") + ` FROM ` + table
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
		conditions[key.statement] += ` OR (job_id IN ` + idList(ids) + ` AND token IN ` + idList([]int64{key.token}) + `)`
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
func (r Reader) runningJobs(ctx context.Context, ids []int64, more string) (map[int64]runningJob, error) {
	running := make(map[int64]runningJob, len(ids))
	if len(ids) == 0 {
		return running, nil
	}
	query := `SELECT job.id, job.attempts, IFNULL(claim.token, 0), job.created_at, IFNULL(TO_SECONDS(job.created_at), 0), job.completed_at IS NOT NULL
		FROM ` + r.db.table("jobs") + ` job FORCE INDEX (PRIMARY)
		LEFT JOIN ` + r.db.table("worker_claims") + ` claim FORCE INDEX (PRIMARY) ON ` + sameJob + ` AND claim.attempt = job.attempts
		WHERE job.id IN ` + idList(ids) + ` AND job.status = 'processing' ` + more
	var id int64
	var job runningJob
	return running, r.each(ctx, query, nil, func(row *sql.Rows) error {
		err := row.Scan(&id, &job.attempt, &job.token, &job.created, &job.createdNumber, &job.completedBefore)
		running[id] = job
		return err
	})
}

// tokens returns the tokens of the claims on the jobs.
func (s *Store) tokens(ctx context.Context, ids []int64) (map[int64]int64, error) {
	tokens := map[int64]int64{}
	return tokens, s.each(ctx, `SELECT job_id, token FROM `+s.db.table("worker_claims")+` WHERE job_id IN `+idList(ids), nil,
		func(row *sql.Rows) error {
			var id, token int64
			err := row.Scan(&id, &token)
			tokens[id] = token
			return err
		})
}
