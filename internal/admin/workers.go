package admin

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// Fleet is who is working on a site.
type Fleet struct {
	Members []fleet.Member
	// Others are the running jobs that no member holds, such as those of the plugin's workers.
	Others []fleet.RunningJob
}

// mostRunning bounds a listing of the fleet, on a site where dead workers have left their rows for years.
const mostRunning = 10000

// ReadFleet returns the workers, oldest first, and the jobs that are running.
func ReadFleet(ctx context.Context, db *database.DB) (Fleet, error) {
	members, err := fleet.Members(ctx, db)
	all := Fleet{Members: members}
	if err == nil {
		err = eachRunning(ctx, db, func(workerID int64, hasReturned bool, job fleet.RunningJob) {
			switch i := slices.IndexFunc(all.Members, func(m fleet.Member) bool { return m.ID == workerID }); {
			case i < 0:
				all.Others = append(all.Others, job)
			case hasReturned:
				all.Members[i].Returned = append(all.Members[i].Returned, job)
			default:
				all.Members[i].Jobs = append(all.Members[i].Jobs, job)
			}
		})
	}
	return all, database.Wrap(err, "list the workers")
}

// eachRunning visits the running jobs by id, with 0 for the worker of one that is not ours.
func eachRunning(ctx context.Context, db *database.DB, visit func(workerID int64, hasReturned bool, job fleet.RunningJob)) error {
	// A heartbeat moves reserved_at, but not the time of the claim.
	query := `SELECT IFNULL(claim.worker_id, 0), claim.returned IS TRUE, job.id, job.handler, job.queue, job.attempts,
			IFNULL(TIMESTAMPDIFF(SECOND, IFNULL(claim.claimed_at, job.reserved_at), NOW()), 0)
		FROM ` + db.Table("jobs") + ` job FORCE INDEX (idx_status) LEFT JOIN ` + db.Table("worker_claims") + ` claim FORCE INDEX (PRIMARY)
			ON ` + schema.SameJob + ` AND claim.attempt = job.attempts AND claim.worker_id <> 0
		WHERE job.status = 'processing' ORDER BY job.id LIMIT ?`
	return db.Each(ctx, query, []any{mostRunning}, func(row *sql.Rows) error {
		var workerID, seconds int64
		var hasReturned bool
		var job fleet.RunningJob
		if err := row.Scan(&workerID, &hasReturned, &job.ID, &job.Handler, &job.Queue, &job.Attempt, &seconds); err != nil {
			return err
		}
		job.For = time.Duration(max(seconds, 0)) * time.Second
		visit(workerID, hasReturned, job)
		return nil
	})
}
