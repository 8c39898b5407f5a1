package app

import (
	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

func (p *program) statusCommand() *cli.Command {
	return command{
		name: "status", usage: "count the jobs of each queue, and the events and actions", example: "status --queue=mail",
		flags:  []cli.Flag{textFlag("queue", "the `QUEUES` to count, separated by commas (default: all, with a total)"), networkFlag("count for"), formatFlag()},
		action: tabulatedBySite(status, nil),
	}.build()
}

func status(c *cli.Context, conn *connection) (*table, error) {
	result := &table{columns: []string{"queue", "pending", "processing", "completed", "failed", "buried", "paused"}}
	if len(queues(c)) == 0 && schema.LacksQueuety(c.Context, conn.site.DB) {
		return result, addHookCounts(c, conn, result)
	}
	if err := addJobCounts(c, conn, result); err != nil || len(queues(c)) > 0 {
		return result, err
	}
	if works, err := admin.WorksHooks(c.Context, conn.site.DB); !works {
		return result, err
	}
	return result, addHookCounts(c, conn, result)
}

func addHookCounts(c *cli.Context, conn *connection, result *table) error {
	hooks, err := admin.ReadHooks(c.Context, conn.site.DB)
	if err != nil {
		return err
	}
	for _, kind := range admin.Kinds {
		total := hooks.Total(kind)
		result.add("("+string(kind)+"s)", countCell(total.Due, total.MoreDue), total.Running, nil, total.Failures, nil, false)
	}
	return nil
}

func addJobCounts(c *cli.Context, conn *connection, result *table) error {
	if err := conn.site.CheckTables(c.Context); err != nil {
		return err
	}
	counts, err := admin.CountJobs(c.Context, conn.site.DB, queues(c))
	if err != nil {
		return err
	}
	if len(queues(c)) == 0 {
		total := admin.Counts{Queue: "all"}
		for _, queue := range counts {
			total.Pending += queue.Pending
			total.Processing += queue.Processing
			total.Completed += queue.Completed
			total.Failed += queue.Failed
			total.Buried += queue.Buried
		}
		counts = append(counts, total)
	}
	for _, queue := range counts {
		result.add(queue.Queue, queue.Pending, queue.Processing, queue.Completed, queue.Failed, queue.Buried, queue.Paused)
	}
	return nil
}
