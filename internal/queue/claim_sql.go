package queue

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// Lock is what a claim learns of a job as it locks its row.
type Lock struct {
	// IsClaimed reports that a live worker still holds a claim on it, since someone made it pending while it runs.
	IsClaimed bool
	// Crashes is how many workers or PHP processes have died while they held it.
	Crashes int
}

// lockJobs locks those of the jobs that are still pending, due and as they were read, and that no other worker is taking.
// It goes by primary key, so it locks no row but these.
func lockJobs(ctx context.Context, tx *database.Tx, jobs []*attempt.Job) (map[int64]Lock, error) {
	// A subquery, because a join would lock the rows of our own tables as well. It packs two answers, to look only once.
	claimed := `IFNULL((SELECT ` + fleet.IsAlive(tx, "claim.worker_id") + ` | crashes << 1
		FROM ` + tx.Table("worker_claims") + ` claim WHERE ` + schema.SameJob + `), 0)`
	query := `SELECT id, LEAST(attempts + 1, 255), IFNULL(TO_SECONDS(created_at), 0), ` + claimed + `
		FROM ` + tx.Table("jobs") + ` job FORCE INDEX (PRIMARY)
		WHERE id IN ` + database.IDList(idsOf(jobs)) + ` AND status = 'pending' AND available_at <= UTC_TIMESTAMP() FOR UPDATE SKIP LOCKED`

	asRead := make(map[int64]*attempt.Job, len(jobs))
	for _, job := range jobs {
		asRead[job.ID] = job
	}
	locked := make(map[int64]Lock, len(jobs))
	var id, created int64
	var number, packed int
	err := tx.Each(ctx, query, nil, func(row *sql.Rows) error {
		err := row.Scan(&id, &number, &created, &packed)
		if err == nil && asRead[id].Attempt == number && asRead[id].Created == created {
			locked[id] = Lock{IsClaimed: packed&1 != 0, Crashes: packed >> 1}
		}
		return err
	})
	return locked, database.Wrap(err, "lock jobs")
}

// amendJobs stores the group and cost under which locked jobs were admitted, since all workers count by those columns.
func amendJobs(ctx context.Context, tx *database.Tx, jobs map[rows.Need][]int64) error {
	for need, ids := range jobs {
		_, err := tx.ExecContext(ctx, `UPDATE `+tx.Table("jobs")+` FORCE INDEX (PRIMARY)
			SET concurrency_group = ?, concurrency_limit = ?, cost_units = ? WHERE id IN `+database.IDList(ids),
			database.OrNull(need.Group), database.OrNull(need.GroupLimit), need.Cost)
		if err != nil {
			return fmt.Errorf("store the group and cost of jobs: %w", err)
		}
	}
	return nil
}

// takeJobs marks the given locked jobs as running in a worker. The others stay as they were.
func takeJobs(ctx context.Context, tx *database.Tx, workerID int64, jobs []*attempt.Job) error {
	// The quick statement goes first, so that other workers' SkipTaken sees the claim while the slow one runs.
	err := own(ctx, tx, workerID, jobs)
	if err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE `+tx.Table("jobs")+` FORCE INDEX (PRIMARY)
			SET status = 'processing', reserved_at = NOW(), attempts = LEAST(attempts + 1, 255) WHERE id IN `+database.IDList(idsOf(jobs)))
	}
	return database.Wrap(err, "claim jobs")
}

func idsOf(jobs []*attempt.Job) []int64 {
	ids := make([]int64, len(jobs))
	for i, job := range jobs {
		ids[i] = job.ID
	}
	return ids
}
