package app

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// mostRows is the highest --limit. A result is held in memory, to be aligned.
const mostRows = 100_000

func (p *program) listCommand() *cli.Command {
	return command{
		name: "list", usage: "list the newest jobs", example: "list --queue=mail --status=buried",
		flags: []cli.Flag{
			textFlag("queue", "only these `QUEUES`, separated by commas"),
			textFlag("status", "only these `STATUSES`: pending, processing, completed, failed or buried"),
			textFlag("before", "only jobs with a lower `ID`, for the next page"),
			textFlag("limit", "at most `N` jobs (default: 50)"),
			formatFlag(),
		},
		action: tabulatedFromStore(listJobs),
	}.build()
}

func listJobs(c *cli.Context, conn *connection) (*table, error) {
	before, badBefore := optionalID(c, "before")
	limit, badLimit := parseCount("--limit", cmp.Or(text(c, "limit"), "50"), 1, mostRows)
	if err := cmp.Or(badBefore, badLimit); err != nil {
		return nil, err
	}
	query := rows.JobQuery{Queues: queues(c), Before: before, Limit: limit}
	for _, given := range list(c.String("status")) {
		status, err := parseChoice("--status", given, rows.Statuses)
		if err != nil {
			return nil, err
		}
		query.Statuses = append(query.Statuses, status)
	}
	found, err := conn.store.Jobs(c.Context, query)
	result := &table{columns: []string{"id", "queue", "handler", "status", "attempts", "priority", "created_at"}, whenEmpty: "No jobs found."}
	for _, job := range found {
		result.add(job.ID, job.Queue, job.Handler, job.Status, job.Attempts, job.Priority, timeCell(job.CreatedAt))
	}
	return result, err
}

// parseChoice accepts any letter case.
func parseChoice(what, value string, choices []string) (string, error) {
	if choice := strings.ToLower(value); slices.Contains(choices, choice) {
		return choice, nil
	}
	return "", fmt.Errorf("%s is %q, but must be one of: %s", what, value, strings.Join(choices, ", "))
}

// parseID also accepts #42, which is how the commands print an id.
func parseID(what, value string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(strings.TrimSpace(value), "#"), 10, 64)
	if err != nil || id < 1 {
		return 0, fmt.Errorf("%s is %q, but must be a whole number from 1, such as 42", what, withoutLogin(value))
	}
	return id, nil
}

// optionalID is 0 for a flag that was left out.
func optionalID(c *cli.Context, flag string) (int64, error) {
	if text(c, flag) == "" {
		return 0, nil
	}
	return parseID("--"+flag, text(c, flag))
}
