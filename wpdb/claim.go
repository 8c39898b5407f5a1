package wpdb

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// inlinePayload is the largest payload that is read along with the lock. It bounds the memory of a claim.
const inlinePayload = 8 << 10

// Claim is a transaction that takes jobs. It is of no use outside this module.
type Claim struct {
	Reader
	tx *transaction
}

// BeginClaim starts a claim. The caller must end it with Close.
func (s *Store) BeginClaim(ctx context.Context) (*Claim, error) {
	tx, err := s.db.begin(ctx)
	if err != nil {
		return nil, fmt.Errorf("begin a claim: %w", err)
	}
	return &Claim{Reader: s.within(tx), tx: tx}, nil
}

// Lock locks those of the jobs that are still pending and due, and that no other worker is taking.
// It goes by primary key, so it locks no row but these.
func (c *Claim) Lock(ctx context.Context, ids []int64) (map[int64]*rows.Locked, error) {
	locked, err := c.lockWhere(ctx, ids, `status = 'pending' AND available_at <= UTC_TIMESTAMP()`)
	if err != nil {
		return nil, fmt.Errorf("lock jobs: %w", err)
	}
	return locked, nil
}

func (c *Claim) lockWhere(ctx context.Context, ids []int64, condition string, args ...any) (map[int64]*rows.Locked, error) {
	// A subquery, because a join would lock the rows of our own tables as well. It packs three answers, to look only once.
	ownership := `0`
	if c.ownTables {
		ownership = `IFNULL((SELECT (worker_id <> 0 AND attempt = job.attempts) | ` + c.db.isAlive("claim.worker_id") + ` << 1 | crashes << 2
			FROM ` + c.db.table("worker_claims") + ` claim WHERE ` + sameJob + `), 0)`
	}
	query := `SELECT id, attempts, max_attempts, priority, workflow_id, step_index, batch_id, IFNULL(TO_SECONDS(created_at), 0),
			` + ownership + `, LENGTH(payload), IF(LENGTH(payload) <= ?, payload, NULL), queue, ` + needColumns + `
		FROM ` + c.db.table("jobs") + ` job FORCE INDEX (PRIMARY)
		WHERE id IN ` + idList(ids) + ` AND ` + condition + ` FOR UPDATE SKIP LOCKED`

	locked := make(map[int64]*rows.Locked, len(ids))
	var job rows.Locked
	var packed int
	columns := append([]any{
		&job.ID, &job.Attempts, &job.MaxAttempts, &job.Priority, &job.WorkflowID, &job.StepIndex, &job.BatchID,
		&job.Created, &packed, &job.PayloadSize, &job.Payload, &job.Need.Queue,
	}, needFields(&job.Need)...)
	err := c.each(ctx, query, append([]any{inlinePayload}, args...), func(row *sql.Rows) error {
		err := row.Scan(columns...)
		job.Owned, job.Held, job.Crashes = packed&1 != 0, packed&2 != 0, packed>>2
		locked[job.ID] = new(job)
		return err
	})
	return locked, err
}

// LoadPayload reads the payload of a locked job, if it did not come with the lock.
func (c *Claim) LoadPayload(ctx context.Context, job *rows.Locked) error {
	if job.PayloadSize <= inlinePayload {
		return nil
	}
	if err := c.tx.GetContext(ctx, &job.Payload, `SELECT payload FROM `+c.db.table("jobs")+` WHERE id = ?`, job.ID); err != nil {
		return fmt.Errorf("read the payload of job %d: %w", job.ID, err)
	}
	return nil
}

// KeepAlive keeps the server from taking the claim's silence for a dead worker, until stop is called.
// Nothing else may use the claim meanwhile.
func (c *Claim) KeepAlive(ctx context.Context) (stop func()) {
	stopped := make(chan struct{})
	var pinging sync.WaitGroup
	pinging.Go(func() {
		for {
			select {
			case <-time.After(silenceLimit / 20):
				_ = c.tx.PingContext(ctx) // the claim's next statement reports a lost connection
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		pinging.Wait()
	}
}

// Amend stores the group and cost under which locked jobs were admitted, since all workers count by those columns.
func (c *Claim) Amend(ctx context.Context, jobs map[rows.Need][]int64) error {
	for need, ids := range jobs {
		_, err := c.tx.ExecContext(ctx, `UPDATE `+c.db.table("jobs")+` FORCE INDEX (PRIMARY)
			SET concurrency_group = ?, concurrency_limit = ?, cost_units = ? WHERE id IN `+idList(ids),
			orNull(need.Group), orNull(need.GroupLimit), need.Cost)
		if err != nil {
			return fmt.Errorf("store the group and cost of jobs: %w", err)
		}
	}
	return nil
}

// Take marks the given locked jobs as running in a worker. The others stay as they were.
func (c *Claim) Take(ctx context.Context, workerID int64, jobs []*attempt.Job) error {
	// The quick statement goes first, so that other workers' SkipTaken sees the claim while the slow one runs.
	err := c.own(ctx, workerID, jobs)
	if err == nil {
		_, err = c.tx.ExecContext(ctx, `UPDATE `+c.db.table("jobs")+` FORCE INDEX (PRIMARY)
			SET status = 'processing', reserved_at = NOW(), attempts = LEAST(attempts + 1, 255) WHERE id IN `+idList(idsOf(jobs)))
	}
	if err != nil {
		return fmt.Errorf("claim jobs: %w", err)
	}
	return nil
}

// Commit ends the claim. After an error it is unknown whether the jobs were taken.
func (c *Claim) Commit(ctx context.Context) error {
	if err := c.tx.commit(ctx); err != nil {
		return fmt.Errorf("commit a claim: %w", err)
	}
	return nil
}

func idsOf(jobs []*attempt.Job) []int64 {
	ids := make([]int64, len(jobs))
	for i, job := range jobs {
		ids[i] = job.ID
	}
	return ids
}

// Close undoes a claim that was not committed.
func (c *Claim) Close() {
	c.tx.end()
}
