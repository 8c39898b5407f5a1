package app

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/waiting"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// mostHistory is how many of a job's newest log rows are shown. A job that snoozes can have any number.
const mostHistory = 1000

// inspection is all that is known of one job.
type inspection struct {
	job     *admin.JobDetail
	reasons []waiting.Reason
	logs    []admin.Log // oldest first
	clock   admin.Clock
	// payload is JSON, as the handler would get it, unless unreadable says why not.
	payload    []byte
	unreadable error
}

func (p *program) inspectCommand() *cli.Command {
	return command{
		name: "inspect", usage: "show a job, its history, and why it waits", arguments: []string{"ID"}, example: "inspect 42",
		flags: []cli.Flag{formatFlag()},
		action: func(c *cli.Context) error {
			format, err := parseFormat(c)
			if err != nil {
				return err
			}
			return onJobs(func(c *cli.Context, conn *connection, id int64) error {
				found, err := p.inspect(c.Context, conn, id)
				if err != nil {
					return err
				}
				switch format {
				case "json":
					return found.writeJSON(c.App.Writer)
				case "csv":
					return found.writeCSV(c.App.Writer)
				}
				return found.writeText(c.App.Writer)
			})(c)
		},
	}.build()
}

func (p *program) inspect(ctx context.Context, conn *connection, id int64) (*inspection, error) {
	job, err := admin.ReadJob(ctx, conn.site.DB, id, jobs.MaxPayloadSize)
	if err != nil {
		return nil, err
	} else if job == nil {
		return nil, jobNotFound(id)
	}
	found := &inspection{job: job}
	if found.clock, err = admin.ReadClock(ctx, conn.site.DB); err != nil {
		return nil, err
	}
	if job.PayloadSize > jobs.MaxPayloadSize {
		found.unreadable = fmt.Errorf("unreadable payload: it has %d bytes, and the size limit is %d", job.PayloadSize, jobs.MaxPayloadSize)
	} else {
		found.payload, found.unreadable = jobs.DecodePayload(job.Payload)
	}

	var code waiting.Code
	if job.Status == "pending" {
		if code, err = conn.site.CodeFor(ctx, job.Handler); err != nil {
			return nil, err
		}
	}
	if found.reasons, err = waiting.Explain(ctx, conn.site.Store, job, code); err != nil {
		return nil, err
	}
	found.logs, err = admin.Logs(ctx, conn.site.DB, admin.LogQuery{JobID: id, Limit: mostHistory})
	slices.Reverse(found.logs)
	return found, err
}

// row has the job's columns under their own names.
func (in *inspection) row() *table {
	job := in.job
	result := &table{columns: []string{
		"id", "handler", "queue", "status", "priority", "attempts", "max_attempts", "created_at", "available_at", "reserved_at",
		"completed_at", "failed_at", "error_message", "workflow_id", "step_index", "depends_on", "batch_id",
		"concurrency_group", "concurrency_limit", "cost_units",
	}}
	result.add(job.ID, job.Handler, job.Queue, job.Status, job.Priority, job.Attempts, job.MaxAttempts,
		timeCell(job.CreatedAt), timeCell(job.AvailableAt), timeCell(job.ReservedAt), timeCell(job.CompletedAt), timeCell(job.FailedAt),
		cell(job.Error), cell(job.WorkflowID), cell(job.StepIndex), cell(job.DependsOn), cell(job.BatchID),
		cell(job.Group), cell(job.GroupLimit), job.Cost)
	return result
}

func (in *inspection) history() *table {
	result := &table{columns: []string{"id", "event", "attempt", "duration_ms", "error_message", "created_at", "note"}}
	for _, log := range in.logs {
		result.add(log.ID, log.Event, cell(log.Attempt), cell(log.DurationMS), cell(log.Error), timeCell(log.CreatedAt), noteCell(log))
	}
	return result
}

func (in *inspection) writeJSON(to io.Writer) error {
	logs := in.history().objects()
	for i, log := range in.logs {
		logs[i]["error_class"], logs[i]["error_trace"] = cell(log.ErrorClass), cell(log.Trace)
	}
	object := in.row().objects()[0]
	object["why"], object["logs"], object["payload"], object["payload_error"] = in.reasons, logs, nil, nil
	if in.unreadable != nil {
		object["payload_error"] = in.unreadable.Error()
	} else {
		object["payload"] = json.RawMessage(in.payload)
	}
	return json.NewEncoder(to).Encode(object)
}

func (in *inspection) writeCSV(to io.Writer) error {
	var sentences []string
	for _, reason := range in.reasons {
		sentences = append(sentences, reason.Text)
	}
	result := in.row()
	result.columns = append(result.columns, "why", "payload")
	result.rows[0] = append(result.rows[0], strings.Join(sentences, " "), string(in.job.Payload))
	return result.writeCSV(to)
}
