package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// JobQuery picks the jobs that meet all its conditions. A zero field picks all, except for Limit.
type JobQuery struct {
	Queues   []string
	Statuses []string
	Handler  string
	// Since and Until are on the database's clock, and enclose [Job.Time].
	Since, Until time.Time
	// Search is text in the handler, the payload, the error or the last failure of a job that has not completed, in any letter case.
	Search string
	Where  Field
	// Cause picks the errors that have the same [CauseOf] as it has.
	Cause string
	// Due and Delayed pick the jobs whose available_at has come, or has not.
	Due, Delayed bool
	// Before picks lower ids. The last id of one page gives the next.
	Before int64
	Limit  int
}

// Found is a page of jobs.
type Found struct {
	Jobs []Job
	// Next is the Before with which to go on, or 0 at the end of the table.
	Next int64
	// OutOfTime reports that the page is not full, but that the jobs before Next have not been looked at.
	OutOfTime bool
}

const (
	// A step of a walk covers twice as many ids as the one before if that was quick, and otherwise half as many.
	firstStep, longestStep = 128, 32768
	quickStep              = 50 * time.Millisecond
)

// Search returns the newest jobs that a query picks. If no index has them, it gives up after the given time.
func Search(ctx context.Context, db *database.DB, query JobQuery, within time.Duration) (found Found, err error) {
	limit := query.Limit
	query.Limit++
	if query.Handler+query.Search+query.Where.Path+query.Cause == "" && query.Since.IsZero() && query.Until.IsZero() && !query.Due && !query.Delayed {
		found.Jobs, err = newest(ctx, db, query)
	} else {
		found.Next, err = Walk(ctx, db, query, within, func(job Job) { found.Jobs = append(found.Jobs, job) })
	}
	if len(found.Jobs) > limit {
		return Found{Jobs: found.Jobs[:limit], Next: found.Jobs[limit-1].ID}, err
	}
	found.OutOfTime = found.Next != 0
	return found, err
}

// Walk visits the jobs that a query picks, highest id first, in short reads that lock nothing.
// If it stops at the query's limit or after the given time, it returns the Before with which to go on. Zero is no limit for either.
func Walk(ctx context.Context, db *database.DB, query JobQuery, within time.Duration, visit func(Job)) (next int64, err error) {
	began, limit, visited := time.Now(), query.Limit, 0
	query.Limit = 1
	for step, hasLooked := int64(firstStep), false; ; hasLooked = true {
		top, err := newest(ctx, db, query) // an index leaps over the ids in between
		if err != nil || len(top) == 0 {
			return 0, err
		}
		stepBegan, highest := time.Now(), top[0].ID
		if within > 0 && hasLooked && time.Since(began) > within {
			return highest + 1, nil
		}
		query.Before = max(highest-step+1, 1)
		err = eachMatch(ctx, db, query, query.Before, highest, func(job Job) bool {
			visit(job)
			if visited++; visited == limit {
				next = job.ID
			}
			return next == 0
		})
		if err != nil || next != 0 {
			return next, database.Wrap(err, "search the jobs")
		}
		if time.Since(stepBegan) < quickStep {
			step = min(2*step, longestStep)
		} else {
			step = max(step/2, 1)
		}
	}
}

// jobTime is [Job.Time].
const jobTime = `IFNULL(CASE WHEN status = 'completed' THEN completed_at WHEN status IN ('failed', 'buried') THEN failed_at END, created_at)`

// eachMatch visits the matches in a range of ids, for as long as visit returns true.
func eachMatch(ctx context.Context, db *database.DB, query JobQuery, lowest, highest int64, visit func(Job) bool) error {
	conditions, args := []string{`id BETWEEN ? AND ?`}, []any{lowest, highest}
	where := func(applies bool, condition string, values ...any) {
		if applies {
			conditions, args = append(conditions, condition), append(args, values...)
		}
	}
	where(len(query.Queues) > 0, `queue IN (?)`, query.Queues)
	where(len(query.Statuses) > 0, `status IN (?)`, query.Statuses)
	where(query.Handler != "", `handler = ?`, query.Handler)
	where(!query.Since.IsZero(), jobTime+` >= ?`, query.Since.Format(time.DateTime))
	where(!query.Until.IsZero(), jobTime+` <= ?`, query.Until.Format(time.DateTime))
	where(query.Due, `available_at <= UTC_TIMESTAMP()`)
	where(query.Delayed, `available_at > UTC_TIMESTAMP()`)
	// The columns' own collation may tell cases apart.
	const like = ` USING utf8mb4) COLLATE utf8mb4_general_ci LIKE ?`
	failure, pattern := `''`, likePattern(query.Search)
	if query.Search != "" {
		// A retry clears the job's error, and only the log has the exception's class.
		failure = `IF(status = 'completed', '', IFNULL((SELECT CONCAT_WS(': ', log.error_class, log.error_message) FROM ` + db.Table("logs") + ` log
			FORCE INDEX (idx_job) WHERE log.job_id = ` + db.Table("jobs") + `.id AND log.event IN ('failed', 'buried') ORDER BY log.id DESC LIMIT 1), ''))`
	}
	where(query.Search != "", `(CONVERT(payload`+like+` OR CONVERT(error_message`+like+` OR CONVERT(handler`+like+` OR CONVERT(`+failure+like+`)`,
		pattern, pattern, pattern, pattern)
	where(query.Where.Path != "", `CONVERT(payload`+like, query.Where.likePattern())

	index, payload := "PRIMARY", `''`
	if len(query.Statuses) == 1 && query.Statuses[0] != "completed" {
		index = "idx_status"
	}
	if query.Search+query.Where.Path != "" {
		payload = "payload"
	}
	statement, args, err := sqlx.In(`SELECT `+shownColumns(db)+`, `+payload+` AS payload, `+failure+` AS failure FROM `+db.Table("jobs")+` FORCE INDEX (`+index+`)
		WHERE `+strings.Join(conditions, ` AND `)+` ORDER BY id DESC`, args...)
	if err != nil {
		return err
	}
	result, err := db.Pool().QueryxContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	defer result.Close()
	text, cause := newSought(query.Search), CauseOf(query.Cause)
	for result.Next() {
		var job struct {
			JobDetail
			Failure string
		}
		if err := result.StructScan(&job); err != nil {
			return err
		}
		hasText := text.isIn(job.Handler) || text.isIn(*cmp.Or(job.Error, new(""))) || text.isIn(job.Failure) || text.isInPayload(job.Payload)
		hasCause := query.Cause == "" || slices.Contains([]string{cause, query.Cause}, job.Cause())
		if hasText && hasCause && query.Where.isIn(job.Payload) && !visit(job.Job) {
			break
		}
	}
	return result.Err()
}

// elsewhereTime is for each status. It is short, since it delays a result for the sake of a hint.
const elsewhereTime = 200 * time.Millisecond

// Elsewhere returns the statuses in which a search has matches that the query leaves out. Pending is told as due or delayed.
// It looks only at the newest jobs of each, so there may be more.
func Elsewhere(ctx context.Context, db *database.DB, query JobQuery) (statuses []string, err error) {
	if query.Search+query.Where.Path == "" || len(query.Statuses) == 0 {
		return nil, nil
	}
	for _, status := range []string{"buried", "failed", "due", "delayed", "processing", "completed"} {
		other := query
		other.Statuses, other.Due, other.Delayed = []string{status}, status == "due", status == "delayed"
		other.Cause, other.Before, other.Limit = "", 0, 1
		if other.Due || other.Delayed {
			other.Statuses[0] = "pending"
		}
		if slices.Contains(query.Statuses, other.Statuses[0]) && (!query.Due || other.Due) && (!query.Delayed || other.Delayed) {
			continue
		}
		if _, err := Walk(ctx, db, other, elsewhereTime, func(Job) { statuses = append(statuses, status) }); err != nil {
			return nil, err
		}
	}
	return statuses, nil
}

// FullHandlerName finds the class that a name without its namespace stands for. It returns any other name as it is.
func FullHandlerName(ctx context.Context, db *database.DB, name string) (string, error) {
	if name = strings.TrimSpace(name); name == "" || strings.Contains(name, `\`) {
		return name, nil
	}
	var names []string
	// The server skips from each name to the next in the index.
	err := db.Pool().SelectContext(ctx, &names, `SELECT DISTINCT handler FROM `+db.Table("jobs")+` FORCE INDEX (idx_handler_status)`)
	classes := slices.DeleteFunc(slices.Clone(names), func(full string) bool { return !strings.HasSuffix(foldCase(full), `\`+foldCase(name)) })
	switch {
	case len(classes) == 0 || slices.ContainsFunc(names, func(full string) bool { return strings.EqualFold(full, name) }):
		return name, database.Wrap(err, "list the handlers")
	case len(classes) > 1:
		return "", Refusal(fmt.Sprintf("several handlers are called %s; give one of %s", name, strings.Join(classes, ", ")))
	}
	return classes[0], nil
}

// recentFailures is how many of the highest buried ids, and of the log's last burials, are candidates for the newest failures.
const recentFailures = 5000

// NewestFailures returns the buried jobs that failed last. No index has that order, so the log names the old jobs among them.
func NewestFailures(ctx context.Context, db *database.DB, most int) (jobs []Job, err error) {
	table := db.Table("jobs")
	err = db.Pool().SelectContext(ctx, &jobs, `SELECT STRAIGHT_JOIN `+shownColumns(db)+` FROM (
			(SELECT id FROM `+table+` FORCE INDEX (idx_status) WHERE status = 'buried' ORDER BY id DESC LIMIT ?)
			UNION (SELECT job_id FROM `+db.Table("logs")+` FORCE INDEX (idx_event) WHERE event = 'buried' ORDER BY id DESC LIMIT ?)
		) recent JOIN `+table+` FORCE INDEX (PRIMARY) USING (id) WHERE status = 'buried' ORDER BY `+jobTime+` DESC, id DESC LIMIT ?`,
		recentFailures, recentFailures, most)
	return jobs, database.Wrap(err, "list the newest failures")
}
