package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

const (
	pageSize          = 50
	errorExcerptBytes = 300
)

type jobPage struct {
	Now  int64        `json:"now"`
	Jobs []jobSummary `json:"jobs"`
	More bool         `json:"more"`
}

type jobSummary struct {
	ID       int64  `json:"id,string"`
	Handler  string `json:"handler"`
	Queue    string `json:"queue"`
	Attempts int    `json:"attempts"`
	Error    string `json:"error"`
	// At is when it reached its status or, if it is pending, when it is due.
	At int64 `json:"at"`
}

func (d *dashboard) listJobs(r *http.Request) (any, error) {
	status := r.FormValue("status")
	if !slices.Contains(rows.Statuses, status) {
		return nil, refuse(http.StatusBadRequest, "The status must be one of %s.", strings.Join(rows.Statuses, ", "))
	}
	before, err := strconv.ParseInt(cmp.Or(r.FormValue("before"), "0"), 10, 64)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "A page starts before a job's id, not before %q.", r.FormValue("before"))
	}
	query := rows.JobQuery{Statuses: []string{status}, Before: before, Limit: pageSize + 1}
	if queue := r.FormValue("queue"); queue != "" {
		query.Queues = []string{strings.ToValidUTF8(queue, "\uFFFD")}
	}
	jobs, err := d.store.Jobs(r.Context(), query)
	if err != nil {
		return nil, err
	}
	clock, err := d.store.ReadClock(r.Context())
	return jobPage{Now: clock.Now, Jobs: summarize(jobs[:min(len(jobs), pageSize)], clock), More: len(jobs) > pageSize}, err
}

func summarize(jobs []rows.Job, clock rows.Clock) []jobSummary {
	return convert(jobs, func(job rows.Job) jobSummary {
		summary := jobSummary{ID: job.ID, Handler: job.Handler, Queue: job.Queue, Attempts: job.Attempts, Error: cut(job.Error, errorExcerptBytes)}
		switch job.Status {
		case "pending":
			summary.At = unix(job.AvailableAt, 0)
		case "processing":
			summary.At = unix(job.ReservedAt, clock.Offset)
		case "completed":
			summary.At = unix(job.CompletedAt, clock.Offset)
		default:
			summary.At = unix(job.FailedAt, clock.Offset)
		}
		return summary
	})
}
