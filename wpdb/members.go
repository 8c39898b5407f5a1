package wpdb

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// mostRunning bounds a listing of the fleet, on a site where dead workers have left their rows for years.
const mostRunning = 10000

// abilitiesName is the name under which worker_state holds the abilities of the worker with this id.
const abilitiesName = `CONCAT('abilities:', id)`

// Advertise records what a worker can run, and forgets that of the workers that have left.
func (s *Store) Advertise(ctx context.Context, workerID int64, abilities rows.Abilities) error {
	return wrap(s.advertise(ctx, workerID, abilities), "record what this worker can run")
}

func (s *Store) advertise(ctx context.Context, workerID int64, abilities rows.Abilities) error {
	state := s.db.table("worker_state")
	encoded, _ := json.Marshal(abilities) // strings always encode
	_, err := s.db.pool.ExecContext(ctx, `INSERT INTO `+state+` (name, value) VALUES (CONCAT('abilities:', ?), ?)
		ON DUPLICATE KEY UPDATE value = ?`, workerID, string(encoded), string(encoded))
	if err != nil {
		return err
	}
	// One row at a time, because a range would wait for the locks that other rows of this table stand for.
	var obsolete []string
	err = s.db.pool.SelectContext(ctx, &obsolete, `SELECT name FROM `+state+` WHERE name LIKE 'abilities:%'
		AND name NOT IN (SELECT `+abilitiesName+` FROM `+s.db.table("worker_workers")+`)`)
	for _, name := range obsolete {
		if err == nil {
			_, err = s.db.pool.ExecContext(ctx, `DELETE FROM `+state+` WHERE name = ?`, name)
		}
	}
	return err
}

// Fleet returns the workers, oldest first, and the jobs that are running.
func (s *Store) Fleet(ctx context.Context) (rows.Fleet, error) {
	members, err := s.members(ctx)
	fleet := rows.Fleet{Members: members}
	if err == nil {
		err = s.eachRunning(ctx, func(workerID int64, hasReturned bool, job rows.RunningJob) {
			switch i := slices.IndexFunc(fleet.Members, func(m rows.Member) bool { return m.ID == workerID }); {
			case i < 0:
				fleet.Others = append(fleet.Others, job)
			case hasReturned:
				fleet.Members[i].Returned = append(fleet.Members[i].Returned, job)
			default:
				fleet.Members[i].Jobs = append(fleet.Members[i].Jobs, job)
			}
		})
	}
	return fleet, wrap(err, "list the workers")
}

func (s *Store) members(ctx context.Context) ([]rows.Member, error) {
	return s.membersFrom(ctx, `state.value`, ` LEFT JOIN `+s.db.table("worker_state")+` state ON state.name = `+abilitiesName)
}

func (s *Store) membersFrom(ctx context.Context, abilities, join string) (members []rows.Member, err error) {
	query := `SELECT id, host, pid, queues, slots, started_at, TIMESTAMPDIFF(MICROSECOND, beat_at, UTC_TIMESTAMP(3)), ` + abilities + `
		FROM ` + s.db.table("worker_workers") + join + ` ORDER BY started_at, host, pid`
	err = s.each(ctx, query, nil, func(row *sql.Rows) error {
		var m rows.Member
		var queues string
		var micros int64
		var abilities []byte
		err := row.Scan(&m.ID, &m.Host, &m.PID, &queues, &m.Slots, &m.StartedAt, &micros, &abilities)
		if json.Unmarshal(abilities, &m.Abilities) != nil {
			m.Abilities = nil // missing or damaged
		}
		m.Queues = strings.FieldsFunc(queues, func(r rune) bool { return r == ',' })
		m.Silence = time.Duration(max(micros, 0)) * time.Microsecond
		m.Alive = m.Silence < rows.Grace
		members = append(members, m)
		return err
	})
	return members, err
}

// eachRunning visits the running jobs by id, with 0 for the worker of one that is not ours.
func (s *Store) eachRunning(ctx context.Context, visit func(workerID int64, hasReturned bool, job rows.RunningJob)) error {
	// A heartbeat moves reserved_at, but not the time of the claim.
	query := `SELECT IFNULL(claim.worker_id, 0), claim.returned IS TRUE, job.id, job.handler, job.queue, job.attempts,
			IFNULL(TIMESTAMPDIFF(SECOND, IFNULL(claim.claimed_at, job.reserved_at), NOW()), 0)
		FROM ` + s.db.table("jobs") + ` job FORCE INDEX (idx_status) LEFT JOIN ` + s.db.table("worker_claims") + ` claim FORCE INDEX (PRIMARY)
			ON ` + sameJob + ` AND claim.attempt = job.attempts AND claim.worker_id <> 0
		WHERE job.status = 'processing' ORDER BY job.id LIMIT ?`
	return s.each(ctx, query, []any{mostRunning}, func(row *sql.Rows) error {
		var workerID, seconds int64
		var hasReturned bool
		var job rows.RunningJob
		if err := row.Scan(&workerID, &hasReturned, &job.ID, &job.Handler, &job.Queue, &job.Attempt, &seconds); err != nil {
			return err
		}
		job.For = time.Duration(max(seconds, 0)) * time.Second
		visit(workerID, hasReturned, job)
		return nil
	})
}
