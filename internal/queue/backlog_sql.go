package queue

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// Due is the due jobs of one handler in one queue. First is the oldest.
type Due struct {
	Handler     string
	Jobs, First int64
}

// Survey finds the lanes that have pending jobs. With the lanes of the last survey it takes one query,
// each of whose branches reads a single index entry.
func (s *Store) Survey(ctx context.Context, last rows.Survey) (rows.Survey, error) {
	for {
		survey, err := s.surveyBelow(ctx, last.Newest)
		if err != nil {
			return survey, fmt.Errorf("survey the queues: %w", err)
		}
		complete := true
		for lane := range survey.Newest {
			_, known := last.Newest[lane]
			complete = complete && known
		}
		if complete {
			return survey, nil
		}
		// Nobody has looked below the new lanes yet.
		last = survey
	}
}

// surveyBelow finds the top lane of each queue, and the next lane below each of the known ones.
func (s *Store) surveyBelow(ctx context.Context, known map[rows.Lane]int64) (rows.Survey, error) {
	var query strings.Builder
	var args []any
	query.WriteString(`SELECT -1, NULL, TIMESTAMPDIFF(SECOND, '1970-01-01', UTC_TIMESTAMP())`)
	lookBelow := func(lane rows.Lane) {
		query.WriteString(` UNION ALL (SELECT ?, priority, id FROM ` + s.DB.Table("jobs") + ` FORCE INDEX (idx_queue_claim)
			WHERE queue = ? AND status = 'pending' AND priority <= ? ORDER BY priority DESC, id DESC LIMIT 1)`)
		args = append(args, lane.Queue, s.queues[lane.Queue], lane.Priority-1)
	}
	for queue, name := range s.queues {
		query.WriteString(` UNION ALL (SELECT ?, NULL, 0 FROM ` + s.DB.Table("queue_states") + ` WHERE queue = ? AND paused)`)
		args = append(args, queue, name)
		lookBelow(rows.Lane{Queue: queue, Priority: math.MaxInt8 + 1})
	}
	for lane := range known {
		lookBelow(lane)
	}

	survey := rows.Survey{Newest: map[rows.Lane]int64{}}
	paused := make([]bool, len(s.queues))
	err := s.DB.Each(ctx, query.String(), args, func(row *sql.Rows) error {
		var queue int
		var priority *int
		var value int64
		err := row.Scan(&queue, &priority, &value)
		switch {
		case err != nil:
		case queue < 0:
			survey.Now = value
		case priority == nil:
			paused[queue] = true
		default:
			survey.Newest[rows.Lane{Queue: queue, Priority: *priority}] = value
		}
		return err
	})
	for lane := range survey.Newest {
		if paused[lane.Queue] {
			delete(survey.Newest, lane)
		}
	}
	return survey, err
}

// scanColumns are enough of a job to tell whether it can run.
func scanColumns(db database.Reader) string {
	// Scalar subqueries, because the optimizer may answer an EXISTS by reading every completed job.
	return `id, attempts, max_attempts, IFNULL(` + schema.DueSince + `, 0),
		(depends_on IS NOT NULL AND IFNULL(
			(SELECT parent.status <> 'completed' FROM ` + db.Table("jobs") + ` parent WHERE parent.id = job.depends_on), TRUE))
		OR (workflow_id IS NOT NULL AND IFNULL(
			(SELECT flow.status NOT IN ('running', 'paused') FROM ` + db.Table("workflows") + ` flow WHERE flow.id = job.workflow_id), TRUE)),
		handler, IFNULL(concurrency_group, ''), IFNULL(concurrency_limit, 0), cost_units`
}

func scanFields(job *rows.Stored) []any {
	need := &job.Need
	return []any{&job.ID, &job.Attempts, &job.MaxAttempts, &job.DueAt, &job.Dependent, &need.Handler, &need.Group, &need.GroupLimit, &need.Cost}
}

// Scan reads up to most pending jobs of a lane, with ids in (after, through], in order and without locks.
func (s *Store) Scan(ctx context.Context, lane rows.Lane, after, through int64, most int) ([]rows.Stored, error) {
	query := `SELECT ` + scanColumns(s.DB) + ` FROM ` + s.DB.Table("jobs") + ` job FORCE INDEX (idx_queue_claim)
		WHERE queue = ? AND status = 'pending' AND priority = ? AND id > ? AND id <= ? ORDER BY id LIMIT ?`
	found := make([]rows.Stored, 0, min(int64(most), through-after))
	job := rows.Stored{Lane: lane, Need: rows.Need{Queue: s.queues[lane.Queue]}}
	fields := scanFields(&job)
	err := s.DB.Each(ctx, query, []any{job.Need.Queue, lane.Priority, after, through, most}, func(row *sql.Rows) error {
		err := row.Scan(fields...)
		found = append(found, job)
		return err
	})
	return found, database.Wrap(err, "read the pending jobs")
}

// SkipTaken returns how far, from after up to through, the pending jobs of a lane are being claimed by others.
// It reads what they have not yet committed, which costs far less than trying the jobs' locks.
func (s *Store) SkipTaken(ctx context.Context, lane rows.Lane, after, through int64) (int64, error) {
	tx, err := s.DB.BeginAt(ctx, `READ UNCOMMITTED`)
	if err != nil {
		return 0, fmt.Errorf("look past the claims of other workers: %w", err)
	}
	defer tx.End()
	var free int64
	err = tx.GetContext(ctx, &free, `SELECT IFNULL((SELECT id FROM `+s.DB.Table("jobs")+` job FORCE INDEX (idx_queue_claim)
		WHERE queue = ? AND status = 'pending' AND priority = ? AND id > ? AND id <= ?
			AND IFNULL((SELECT worker_id = 0 FROM `+s.DB.Table("worker_claims")+` claim WHERE `+schema.SameJob+`), TRUE)
		ORDER BY id LIMIT 1), ?)`, s.queues[lane.Queue], lane.Priority, after, through, through+1)
	return free - 1, database.Wrap(err, "look past the claims of other workers")
}

// SkipAlike returns how far, from a job that was stepped over up to through, the pending jobs of its lane wait for the same reason.
// It reads the rows in the order in which they are stored and returns none, which costs a tenth of a Scan where most are pending.
func (s *Store) SkipAlike(ctx context.Context, job rows.Stored, now, through int64) (int64, error) {
	jobs := s.DB.Table("jobs")
	var alike string
	var args []any
	switch {
	case job.DueAt > now:
		alike, args = `available_at >= ?`, []any{time.Unix(job.DueAt, 0)}
	case job.Dependent:
		alike, args = `depends_on = (SELECT depends_on FROM `+jobs+` WHERE id = ? AND workflow_id IS NULL)`, []any{job.ID}
	case job.Need == rows.Need{Handler: job.Need.Handler}:
		alike, args = `handler = CAST(? AS BINARY)`, []any{job.Need.Handler}
	default:
		alike = `handler = CAST(? AS BINARY) AND IFNULL(concurrency_group, '') = CAST(? AS BINARY) AND IFNULL(concurrency_limit, 0) = ? AND cost_units = ?`
		args = []any{job.Need.Handler, job.Need.Group, job.Need.GroupLimit, job.Need.Cost}
	}
	var other int64
	err := s.DB.Pool().GetContext(ctx, &other, `SELECT IFNULL((SELECT id FROM `+jobs+` FORCE INDEX (PRIMARY)
		WHERE (`+alike+`) IS NOT TRUE AND id > ? AND id <= ? AND status = 'pending' AND priority = ? AND queue = ? ORDER BY id LIMIT 1), ?)`,
		append(args, job.ID, through, job.Lane.Priority, s.queues[job.Lane.Queue], through+1)...)
	return other - 1, database.Wrap(err, "look past jobs that wait alike")
}

// Dependents returns the pending jobs that wait for any of the given ones.
func (s *Store) Dependents(ctx context.Context, parents []int64) (dependents []int64, err error) {
	for chunk := range slices.Chunk(parents, database.LongestList) {
		var ids []int64
		err := s.DB.Pool().SelectContext(ctx, &ids, `SELECT id FROM `+s.DB.Table("jobs")+` FORCE INDEX (idx_depends)
			WHERE depends_on IN `+database.IDList(chunk)+` AND status = 'pending'`)
		if err != nil {
			return nil, fmt.Errorf("find dependent jobs: %w", err)
		}
		dependents = append(dependents, ids...)
	}
	return dependents, nil
}

// CountDue returns the pending jobs of the store's queues that have reached their time, by queue and handler.
func (s *Store) CountDue(ctx context.Context) (due []Due, err error) {
	for _, queue := range s.queues {
		var counts []Due
		// The checksum keeps apart names that differ in case, at half the cost of grouping by their bytes.
		err := s.DB.Pool().SelectContext(ctx, &counts, `SELECT handler, COUNT(*) AS jobs, MIN(id) AS first FROM `+s.DB.Table("jobs")+`
			WHERE queue = ? AND status = 'pending' AND available_at <= UTC_TIMESTAMP()
				AND NOT EXISTS (SELECT 1 FROM `+s.DB.Table("queue_states")+` WHERE queue = ? AND paused)
			GROUP BY handler, CRC32(handler)`, queue, queue)
		if err != nil {
			return nil, fmt.Errorf("count the due jobs: %w", err)
		}
		due = append(due, counts...)
	}
	return due, nil
}
