package app

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/rows"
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
		action: tabulatedFromStore(showLog),
	}.build()
}

func showLog(c *cli.Context, conn *connection) (*table, error) {
	clock, err := conn.store.ReadClock(c.Context)
	if err != nil {
		return nil, err
	}
	query, err := parseLogQuery(c, clock)
	if err != nil {
		return nil, err
	}
	logs, err := conn.store.Logs(c.Context, query)
	result := &table{
		columns:   []string{"id", "event", "handler", "job_id", "workflow_id", "step_index", "attempt", "duration_ms", "created_at"},
		whenEmpty: "No log entries found.",
	}
	for _, log := range logs {
		result.add(log.ID, log.Event, log.Handler, cell(log.JobID), cell(log.WorkflowID), cell(log.StepIndex),
			cell(log.Attempt), cell(log.DurationMS), timeCell(log.CreatedAt))
	}
	return result, err
}

func parseLogQuery(c *cli.Context, clock rows.Clock) (rows.LogQuery, error) {
	query := rows.LogQuery{Handler: text(c, "handler")}
	var badJob, badWorkflow, badEvent, badSince, badLimit error
	query.JobID, badJob = optionalID(c, "job")
	query.WorkflowID, badWorkflow = optionalID(c, "workflow")
	if event := text(c, "event"); event != "" {
		query.Event, badEvent = parseChoice("--event", event, rows.LogEvents)
	}
	limit := 50
	if query.JobID != 0 || query.WorkflowID != 0 {
		query.OldestFirst, limit = true, mostRows
	}
	if since := text(c, "since"); since != "" {
		query.OldestFirst = true
		query.Since, badSince = parseSince(since, clock)
	}
	query.Limit, badLimit = parseCount("--limit", cmp.Or(text(c, "limit"), strconv.Itoa(limit)), 1, mostRows)
	return query, cmp.Or(badJob, badWorkflow, badEvent, badSince, badLimit)
}

// shownBy is the time of day that the database writes into its rows, labelled as UTC like those.
func shownBy(clock rows.Clock) time.Time {
	return time.Unix(clock.Now, 0).UTC().Add(clock.Offset)
}

// spelledUnit matches the units of PHP's relative times, as in "-2 hours", which `wp queuety log` takes.
var spelledUnit = regexp.MustCompile(`(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)our|(d)ay)s?\b`)

// parseSince returns a time on the database's clock, which is also that of a time given without a zone.
func parseSince(value string, clock rows.Clock) (time.Time, error) {
	const day = 24 * time.Hour
	spelled := strings.ToLower(value)
	switch spelled {
	case "today":
		return shownBy(clock).Truncate(day), nil
	case "yesterday":
		return shownBy(clock).Truncate(day).Add(-day), nil
	}
	date := strings.Replace(strings.ToUpper(value), "T", " ", 1)
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.Parse(layout, date); err == nil {
			return at, nil
		}
		if at, err := time.Parse(layout+"Z07:00", date); err == nil {
			return at.UTC().Add(clock.Offset), nil
		}
	}
	span := strings.TrimSuffix(strings.TrimPrefix(spelled, "-"), " ago")
	scale := time.Duration(1)
	if weeks := weekSuffix.ReplaceAllString(span, "d"); weeks != span {
		span, scale = weeks, 7
	}
	if ago, err := parseDuration("", spelledUnit.ReplaceAllString(span, "$1$2$3$4")); err == nil && span != "" && ago < longestSpan {
		return shownBy(clock).Add(-ago * scale), nil
	}
	return time.Time{}, fmt.Errorf("--since is %q, but must be a time such as 2h, '3 days ago', yesterday or '2026-01-31 09:00'", value)
}

var weekSuffix = regexp.MustCompile(`w(eeks?)?$`)

// longestSpan is far enough back for any log, and can be multiplied by the days of a week.
const longestSpan = 40 * 365 * 24 * time.Hour
