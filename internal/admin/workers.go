package admin

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// Fleet is who is working on a site.
type Fleet struct {
	Members []fleet.Member
	// Others are the running jobs that no member holds, such as those of the plugin's workers.
	Others []fleet.RunningJob
	// Runs are the events and actions that are running, by the id of their worker and the oldest first. They lack their texts.
	Runs map[int64][]Run
	// lines counts each worker's claims on events and actions.
	lines map[int64]int
}

// HookSlots is how many slots a member has given to events and actions. Quick ones may come and go before the history shows them running.
func (f Fleet) HookSlots(m fleet.Member) int {
	return max(len(f.Runs[m.ID]), f.lines[m.ID])
}

// Busy is how many of a member's slots are in use. Jobs beyond them are claimed ahead.
func (f Fleet) Busy(m fleet.Member) int {
	return min(len(m.Jobs)+f.HookSlots(m), m.Slots)
}

// Include adds the live workers of the site's network. One reports to a site only while it has that booted.
func (f *Fleet) Include(ofNetwork []fleet.Member) {
	for _, m := range ofNetwork {
		if m.Alive && !slices.ContainsFunc(f.Members, func(own fleet.Member) bool { return own.Alive && own.Host == m.Host && own.PID == m.PID }) {
			f.Members = append(f.Members, m)
		}
	}
}

// ProblemOf says what a live worker cannot run for now, and why.
func ProblemOf(m fleet.Member) string {
	problems := []string{m.Problem()}
	for _, kind := range KindsOf(m) {
		if m.Alive {
			problems = append(problems, m.Abilities.Hooks[string(kind)].Problem)
		}
	}
	return strings.Join(slices.DeleteFunc(problems, func(problem string) bool { return problem == "" }), "; ")
}

// mostRunning bounds a listing of the fleet, on a site where dead workers have left their rows for years.
const mostRunning = 10000

// ReadFleet returns the workers, oldest first, and what is running. The site need not have Queuety.
func ReadFleet(ctx context.Context, db *database.DB) (Fleet, error) {
	members, err := fleet.Members(ctx, db)
	all := Fleet{Members: members}
	if err == nil {
		all.Runs, err = runningHooks(ctx, db)
	}
	if err == nil {
		all.lines, err = countLines[int64](ctx, db, "worker_id")
	}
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
		if database.ErrorNumber(err) == database.CodeNoTable {
			err = nil
		}
	}
	return all, database.Wrap(err, "list the workers")
}

// countLines counts the claims of live workers on events and actions, by a column.
func countLines[Key comparable](ctx context.Context, db *database.DB, column string) (map[Key]int, error) {
	lines := map[Key]int{}
	query := `SELECT ` + column + `, COUNT(*) FROM ` + db.Table("worker_hook_claims") + ` claim WHERE ` + fleet.IsAlive(db, "claim.worker_id") + ` GROUP BY 1`
	return lines, db.Each(ctx, query, nil, func(row *sql.Rows) error {
		var key Key
		var count int
		err := row.Scan(&key, &count)
		lines[key] = count
		return err
	})
}

func runningHooks(ctx context.Context, db *database.DB) (map[int64][]Run, error) {
	runs := map[int64][]Run{}
	query := `SELECT id, worker_id, kind, hook, attempt, started_at, UTC_TIMESTAMP(3) FROM ` + db.Table("worker_runs") + `
		WHERE outcome = 'running' ORDER BY started_at LIMIT ?`
	return runs, db.Each(ctx, query, []any{mostRunning}, func(row *sql.Rows) error {
		run := Run{Run: &history.Run{Outcome: history.Running}}
		err := row.Scan(&run.ID, &run.WorkerID, &run.Kind, &run.Hook, &run.Attempt, &run.StartedAt, &run.Now)
		runs[run.WorkerID] = append(runs[run.WorkerID], run)
		return err
	})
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
