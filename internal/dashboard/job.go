package dashboard

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/waiting"
)

// How much of a job is shown.
const (
	payloadBytes = 64 << 10
	messageBytes = 4 << 10
	traceBytes   = 16 << 10
	historyRows  = 50
)

type jobDetail struct {
	Now       int64  `json:"now"`
	ID        int64  `json:"id,string"`
	Handler   string `json:"handler"`
	Queue     string `json:"queue"`
	Status    string `json:"status"`
	Priority  int    `json:"priority"`
	Attempts  int    `json:"attempts"`
	Group     string `json:"group,omitempty"`
	DependsOn int64  `json:"dependsOn,string,omitempty"`
	Batch     int64  `json:"batch,string,omitempty"`
	Workflow  int64  `json:"workflow,string,omitempty"`
	Created   int64  `json:"created"`
	Due       int64  `json:"due"`
	Claimed   int64  `json:"claimed"`
	Completed int64  `json:"completed"`
	Failed    int64  `json:"failed"`

	Error        string   `json:"error"`
	CanRetry     bool     `json:"canRetry"`
	WhyNoRetry   string   `json:"whyNoRetry"`
	Reasons      []reason `json:"reasons,omitempty"`
	Payload      string   `json:"payload"`
	PayloadBytes int64    `json:"payloadBytes"`
	PayloadCut   bool     `json:"payloadCut"`
	History      []logRow `json:"history"`
	HistoryCut   bool     `json:"historyCut"`
}

type reason struct {
	Kind  waiting.Kind `json:"kind"`
	Text  string       `json:"text"`
	Job   int64        `json:"job,string,omitempty"`
	Retry bool         `json:"retry"`
}

type logRow struct {
	ID         int64  `json:"id,string"`
	At         int64  `json:"at"`
	Event      string `json:"event"`
	Attempt    *int64 `json:"attempt"`
	DurationMS *int64 `json:"durationMs"`
	Class      string `json:"class"`
	Message    string `json:"message"`
	Trace      string `json:"trace"`
	Context    string `json:"context"`
}

// findJob reads the job that the path names.
func (d *dashboard) findJob(r *http.Request, mostBytes int64) (*admin.JobDetail, error) {
	if id, err := strconv.ParseInt(r.PathValue("id"), 10, 64); err == nil {
		if job, err := admin.ReadJob(r.Context(), d.DB, id, mostBytes); job != nil || err != nil {
			return job, err
		}
	}
	return nil, refuse(http.StatusNotFound, "Job #%s not found.", r.PathValue("id"))
}

func (d *dashboard) showJob(r *http.Request) (any, error) {
	ctx := r.Context()
	job, err := d.findJob(r, payloadBytes)
	if err != nil {
		return nil, err
	}
	clock, err := admin.ReadClock(ctx, d.DB)
	if err != nil {
		return nil, err
	}
	logs, err := admin.Logs(ctx, d.DB, admin.LogQuery{JobID: job.ID, Limit: historyRows + 1})
	if err != nil {
		return nil, err
	}
	detail := detailOf(job, logs, clock)
	if detail.PayloadCut {
		// A character has up to four bytes.
		if detail.Payload, err = admin.PayloadStart(ctx, d.DB, job.ID, payloadBytes/4); err != nil {
			return nil, err
		}
	}
	if slices.Contains(failedStatuses, job.Status) {
		detail.CanRetry, detail.WhyNoRetry = job.WorkflowEnd == "", job.WhyNoRetry()
		return detail, nil
	}
	ofNetwork, err := d.networkWorkers(ctx)
	if err != nil {
		return nil, err
	}
	// The running workers have stored what their code says.
	reasons, err := waiting.Explain(ctx, d.Store, job, waiting.Code{NetworkWorkers: ofNetwork})
	detail.Reasons = convert(reasons, func(r waiting.Reason) reason { return reason{r.Kind, r.Fact, r.Job, r.Retry} })
	return detail, err
}

// detailOf takes the log rows newest first.
func detailOf(job *admin.JobDetail, logs []admin.Log, clock admin.Clock) jobDetail {
	history := convert(logs[:min(len(logs), historyRows)], func(log admin.Log) logRow {
		return logRow{
			ID: log.ID, At: unix(log.CreatedAt, clock.Offset), Event: log.Event, Attempt: log.Attempt, DurationMS: log.DurationMS,
			Class: orZero(log.ErrorClass), Message: cut(log.Error, messageBytes), Trace: cut(log.Trace, traceBytes),
			Context: cut(log.Context, messageBytes),
		}
	})
	slices.Reverse(history)
	return jobDetail{
		Now: clock.Now, ID: job.ID, Handler: job.Handler, Queue: job.Queue, Status: job.Status, Priority: job.Priority, Attempts: job.Attempts,
		Group: orZero(job.Group), DependsOn: orZero(job.DependsOn), Batch: orZero(job.BatchID), Workflow: orZero(job.WorkflowID),
		Created: unix(job.CreatedAt, clock.Offset), Due: unix(job.AvailableAt, 0), Claimed: unix(job.ReservedAt, clock.Offset),
		Completed: unix(job.CompletedAt, clock.Offset), Failed: unix(job.FailedAt, clock.Offset),
		Error:   cut(job.Error, messageBytes),
		Payload: string(job.Payload), PayloadBytes: job.PayloadSize, PayloadCut: job.PayloadSize > payloadBytes,
		History: history, HistoryCut: len(logs) > historyRows,
	}
}

var failedStatuses = []string{"buried", "failed"}
