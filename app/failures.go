package app

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
)

func (p *program) failuresCommand() *cli.Command {
	return command{
		name: "failures", usage: "group the buried jobs by handler and cause", example: "failures --since=12h",
		flags:  append(filterFlags(), textFlag("limit", "at most `N` groups (default: 50)"), formatFlag()),
		action: tabulated(withPluginTables, listFailures),
	}.build()
}

func listFailures(c *cli.Context, conn *connection) (*table, error) {
	query, badFilter := parseFilter(c, conn, "buried")
	limit, badLimit := parseLimit(c)
	if err := cmp.Or(badFilter, badLimit); err != nil {
		return nil, err
	}
	var failures admin.Failures
	if _, err := admin.Walk(c.Context, conn.site.DB, query, 0, failures.Add); err != nil {
		return nil, err
	}
	groups, others := failures.Largest(limit)
	if others > 0 {
		conn.log.Warn("more jobs are in groups that are not shown; raise --limit, or filter", "jobs", others)
	}
	result := &table{columns: []string{"jobs", "handler", "first", "last", "last_id", "cause"}, whenEmpty: "No buried jobs found."}
	for _, group := range groups {
		result.add(group.Jobs, group.Handler, timeCell(&group.First), timeCell(&group.Last), group.LastJob, group.Cause)
	}
	return result, nil
}
