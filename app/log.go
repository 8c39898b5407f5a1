package app

import (
	"cmp"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
)

func (p *program) logCommand() *cli.Command {
	return command{
		name: "log", usage: "show rows of the jobs' log", example: "log --handler=send_email --event=failed --since=2h",
		flags: []cli.Flag{
			textFlag("job", "only the job with this `ID`"),
			textFlag("workflow", "only the workflow with this `ID`"),
			textFlag("handler", "only this `HANDLER`"),
			textFlag("event", "only this `EVENT`, such as started, completed, failed, retried or buried"),
			textFlag("since", "start at this `TIME`, such as 2h, yesterday or '2026-01-31 09:00'"),
			textFlag("limit", "at most `N` rows (default: 50, or all of a job or workflow)"),
			formatFlag(),
		},
		action: tabulated(withPluginTables, showLog),
	}.build()
}

func showLog(c *cli.Context, conn *connection) (*table, error) {
	clock, err := admin.ReadClock(c.Context, conn.site.DB)
	if err != nil {
		return nil, err
	}
	query, err := parseLogQuery(c, clock)
	if err != nil {
		return nil, err
	}
	query.Limit++
	logs, err := admin.Logs(c.Context, conn.site.DB, query)
	if len(logs) == query.Limit {
		logs = logs[:len(logs)-1]
		conn.log.Info("more rows match; raise --limit, or filter")
	}
	result := &table{
		columns:   []string{"id", "event", "handler", "job_id", "workflow_id", "step_index", "attempt", "duration_ms", "created_at", "note"},
		whenEmpty: "No log entries found.",
	}
	for _, log := range logs {
		result.add(log.ID, log.Event, log.Handler, cell(log.JobID), cell(log.WorkflowID), cell(log.StepIndex),
			cell(log.Attempt), cell(log.DurationMS), timeCell(log.CreatedAt), noteCell(log))
	}
	return result, err
}

func parseLogQuery(c *cli.Context, clock admin.Clock) (admin.LogQuery, error) {
	query := admin.LogQuery{Handler: text(c, "handler")}
	var badJob, badWorkflow, badEvent, badSince, badLimit error
	query.JobID, badJob = optionalID(c, "job")
	query.WorkflowID, badWorkflow = optionalID(c, "workflow")
	query.Event, badEvent = parseChoice("--event", text(c, "event"), admin.LogEvents...)
	limit := 50
	if query.JobID != 0 || query.WorkflowID != 0 {
		query.OldestFirst, limit = true, mostRows
	}
	if since := text(c, "since"); since != "" {
		query.OldestFirst = true
		query.Since, badSince = clock.Parse("--since", since)
	}
	query.Limit, badLimit = parseCount("--limit", cmp.Or(text(c, "limit"), strconv.Itoa(limit)), 1, mostRows)
	return query, cmp.Or(badJob, badWorkflow, badEvent, badSince, badLimit)
}

// noteCell is whole in JSON, and its start elsewhere.
func noteCell(log admin.Log) any {
	if note := log.Note(); note != "" {
		return spelled{admin.FirstLine(note, 200), note}
	}
	return nil
}
