package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
)

const groupsShown = 10

// failures sums up all the buried jobs that match, on whichever page they are.
type failures struct {
	Jobs   int            `json:"jobs"`
	Groups []failureGroup `json:"groups"`
	// Others are the jobs in none of the groups.
	Others    int64 `json:"others"`
	Retryable int   `json:"retryable"`
}

type failureGroup struct {
	Handler string `json:"handler"`
	Cause   string `json:"cause"`
	Jobs    int64  `json:"jobs"`
	First   int64  `json:"first"`
	Last    int64  `json:"last"`
}

// readFailed returns the matches with the latest failure first. No index has that order, so it reads them all.
func (d *dashboard) readFailed(ctx context.Context, query admin.JobQuery, clock admin.Clock, within time.Duration, visit func(admin.Job)) (jobs []jobSummary, next int64, err error) {
	next, err = admin.Walk(ctx, d.DB, query, within, func(job admin.Job) {
		visit(job)
		jobs = append(jobs, summaryOf(job, clock))
	})
	slices.SortStableFunc(jobs, func(a, b jobSummary) int { return cmp.Compare(b.At, a.At) })
	return jobs, next, err
}

func (d *dashboard) listFailed(r *http.Request, query admin.JobQuery, clock admin.Clock) (any, error) {
	skip, err := strconv.Atoi(cmp.Or(r.FormValue("skip"), "0"))
	if err != nil || skip < 0 {
		return nil, refuse(http.StatusBadRequest, "A page skips a number of jobs, not %q.", r.FormValue("skip"))
	}
	var grouped admin.Failures
	query.Limit = admin.MostCounted
	jobs, next, err := d.readFailed(r.Context(), query, clock, searchTime, grouped.Add)
	groups, others := grouped.Largest(groupsShown)
	rest := jobs[min(skip, len(jobs)):]
	page := jobPage{Now: clock.Now, Jobs: append([]jobSummary{}, rest[:min(len(rest), pageSize)]...), More: len(rest) > pageSize, StoppedAt: next}
	page.Failures = &failures{
		Jobs: len(jobs), Others: others, Retryable: len(retryable(jobs)),
		Groups: convert(groups, func(g admin.Failure) failureGroup {
			return failureGroup{g.Handler, g.Cause, g.Jobs, unix(&g.First, clock.Offset), unix(&g.Last, clock.Offset)}
		}),
	}
	return page, err
}

func retryable(jobs []jobSummary) (ids []int64) {
	for _, job := range jobs {
		if !job.Stranded {
			ids = append(ids, job.ID)
		}
	}
	return ids
}

// retryAll retries no more jobs than the page has counted. Those that are left are the latest to fail, which it has not seen.
func (d *dashboard) retryAll(r *http.Request) (string, error) {
	shown, err := strconv.Atoi(r.URL.Query().Get("count"))
	if err != nil || shown < 1 || r.URL.Query().Get("status") != "buried" {
		return "", refuse(http.StatusBadRequest, "The address must have status=buried, and the count of the jobs to retry.")
	}
	query, clock, err := d.filterIn(r)
	if err != nil {
		return "", err
	}
	// A count that was cut short says where.
	if query.From, err = strconv.ParseInt(cmp.Or(r.URL.Query().Get("from"), "0"), 10, 64); err != nil {
		return "", refuse(http.StatusBadRequest, "A retry starts from a job's id, not from %q.", r.URL.Query().Get("from"))
	}
	jobs, _, err := d.readFailed(r.Context(), query, clock, 0, func(admin.Job) {})
	if err != nil {
		return "", err
	}
	ids := retryable(jobs)
	left := max(len(ids)-shown, 0)
	retried, err := admin.RetryBuried(r.Context(), d.DB, ids[left:])
	message := fmt.Sprintf("Retried %d of the %d jobs that were counted.", retried, shown)
	if left > 0 {
		message += fmt.Sprintf(" Left alone, having failed since: %d.", left)
	}
	return message, err
}
