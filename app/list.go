package app

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
)

// mostRows is the highest --limit. A result is held in memory, to be aligned.
const mostRows = 100_000

// searchTime leaves the command half a second to connect, and to end its last step.
const searchTime = 1500 * time.Millisecond

func (p *program) listCommand() *cli.Command {
	flags := filterFlags()
	flags[0] = textFlag("queue", "only these `QUEUES`, separated by commas") // it was released with its variable
	return command{
		name: "list", usage: "list or search the newest jobs", example: "list --status=buried --search=a@example.com",
		flags: append(flags,
			textFlag("status", "only these `STATUSES`: pending, processing, completed, failed or buried"),
			textFlag("before", "only jobs with a lower `ID`, for the next page"),
			textFlag("limit", "at most `N` jobs (default: 50)"),
			formatFlag(),
		),
		action: tabulated(withPluginTables, listJobs),
	}.build()
}

func listJobs(c *cli.Context, conn *connection) (*table, error) {
	query, badFilter := parseFilter(c, conn)
	before, badBefore := optionalID(c, "before")
	limit, badLimit := parseLimit(c)
	if err := cmp.Or(badFilter, badBefore, badLimit); err != nil {
		return nil, err
	}
	query.Before, query.Limit = before, limit
	for _, given := range list(c.String("status")) {
		status, err := parseChoice("--status", given, admin.Statuses...)
		if err != nil {
			return nil, err
		}
		query.Statuses = append(query.Statuses, status)
	}
	found, err := admin.Search(c.Context, conn.site.DB, query, searchTime)
	result := &table{columns: []string{"id", "queue", "handler", "status", "attempts", "priority", "created_at"}, whenEmpty: "No jobs found."}
	if found.OutOfTime {
		result.whenEmpty = fmt.Sprintf("No jobs found from #%d up.", found.Next)
		conn.log.Warn(fmt.Sprintf("the search stopped at job #%d; for the older jobs, add --before=%[1]d", found.Next))
	} else if found.Next != 0 {
		conn.log.Info(fmt.Sprintf("more jobs match; for the next page, add --before=%d", found.Next))
	}
	if len(found.Jobs) == 0 && err == nil {
		var others []string
		if others, err = admin.Elsewhere(c.Context, conn.site.DB, query); len(others) > 0 {
			result.whenEmpty += " Others match, which are " + strings.Join(others, ", ") + "."
		}
	}
	for _, job := range found.Jobs {
		result.add(job.ID, job.Queue, job.Handler, job.Status, job.Attempts, job.Priority, timeCell(job.CreatedAt))
	}
	return result, err
}
