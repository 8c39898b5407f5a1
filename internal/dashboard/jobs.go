package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
)

const (
	pageSize          = 50
	errorExcerptBytes = 300
	searchTime        = 1500 * time.Millisecond
)

type jobPage struct {
	Now  int64        `json:"now"`
	Jobs []jobSummary `json:"jobs"`
	More bool         `json:"more"`
	// StoppedAt is the id below which nothing was looked at, if the search was cut short.
	StoppedAt int64     `json:"stoppedAt,string,omitempty"`
	Failures  *failures `json:"failures,omitempty"`
	// Elsewhere are the other statuses in which the search has matches.
	Elsewhere []string `json:"elsewhere,omitempty"`
}

type jobSummary struct {
	ID       int64  `json:"id,string"`
	Handler  string `json:"handler"`
	Queue    string `json:"queue"`
	Status   string `json:"status"`
	Attempts int    `json:"attempts"`
	Error    string `json:"error"`
	// At is when it reached its status or, if it is pending, when it is due.
	At int64 `json:"at"`
	// Stranded reports a step of a workflow that has ended or been resumed, which is not retried.
	Stranded bool `json:"stranded"`
}

// filterIn reads the filter in a request's address.
func (d *dashboard) filterIn(r *http.Request) (query admin.JobQuery, clock admin.Clock, err error) {
	field := func(name string) string {
		return strings.TrimSpace(strings.ToValidUTF8(r.URL.Query().Get(name), "\uFFFD"))
	}
	status := field("status")
	query = admin.JobQuery{
		Statuses: []string{status}, Due: status == "due", Delayed: status == "delayed",
		Handler: field("handler"), Search: field("search"), Cause: field("cause"),
	}
	switch {
	case query.Due || query.Delayed:
		query.Statuses[0] = "pending"
	case status == "all":
		query.Statuses = nil
	case !slices.Contains(admin.Statuses, status):
		return query, clock, refuse(http.StatusBadRequest, "The status must be one of %s, due, delayed or all.", strings.Join(admin.Statuses, ", "))
	}
	if queue := field("queue"); queue != "" {
		query.Queues = []string{queue}
	}
	if query.Before, err = strconv.ParseInt(cmp.Or(field("before"), "0"), 10, 64); err != nil {
		return query, clock, refuse(http.StatusBadRequest, "A page starts before a job's id, not before %q.", field("before"))
	}
	if clock, err = admin.ReadClock(r.Context(), d.DB); err != nil {
		return query, clock, err
	}
	// The pages speak UTC, whatever the database's clock shows.
	if err := query.SetPeriod("", field("since"), field("until"), admin.Clock{Now: clock.Now}); err != nil {
		return query, clock, refuse(http.StatusBadRequest, "The filter's %v.", err)
	}
	for _, bound := range []*time.Time{&query.Since, &query.Until} {
		if !bound.IsZero() {
			*bound = bound.Add(clock.Offset)
		}
	}
	if query.Where, err = admin.ParseField("field", field("where")); err != nil {
		return query, clock, refuse(http.StatusBadRequest, "The filter's %v.", err)
	}
	query.Handler, err = admin.FullHandlerName(r.Context(), d.DB, query.Handler)
	return query, clock, err
}

func (d *dashboard) listJobs(r *http.Request) (any, error) {
	query, clock, err := d.filterIn(r)
	if err != nil {
		return nil, err
	}
	list := d.listNewest
	if r.FormValue("status") == "buried" {
		list = d.listBuried
	}
	page, err := list(r, query, clock)
	if err == nil {
		page.Elsewhere, err = admin.Elsewhere(r.Context(), d.DB, query)
	}
	return page, err
}

func (d *dashboard) listNewest(r *http.Request, query admin.JobQuery, clock admin.Clock) (jobPage, error) {
	query.Limit = pageSize
	found, err := admin.Search(r.Context(), d.DB, query, searchTime)
	page := jobPage{Now: clock.Now, Jobs: summarize(found.Jobs, clock)}
	if found.OutOfTime {
		page.StoppedAt = found.Next
	} else {
		page.More = found.Next != 0
	}
	return page, err
}

func summarize(jobs []admin.Job, clock admin.Clock) []jobSummary {
	return convert(jobs, func(job admin.Job) jobSummary { return summaryOf(job, clock) })
}

func summaryOf(job admin.Job, clock admin.Clock) jobSummary {
	summary := jobSummary{
		ID: job.ID, Handler: job.Handler, Queue: job.Queue, Status: job.Status, Attempts: job.Attempts,
		Error: cut(job.Error, errorExcerptBytes), Stranded: job.WorkflowEnd != "",
	}
	switch job.Status {
	case "pending":
		summary.At = unix(job.AvailableAt, 0)
	case "processing":
		summary.At = unix(job.ReservedAt, clock.Offset)
	default:
		summary.At = unix(new(job.Time()), clock.Offset)
	}
	return summary
}
