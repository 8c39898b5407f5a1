package app

import (
	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
)

func (p *program) statusCommand() *cli.Command {
	return command{
		name: "status", usage: "count the jobs of each queue", example: "status --queue=mail",
		flags:  []cli.Flag{textFlag("queue", "the `QUEUES` to count, separated by commas (default: all, with a total)"), networkFlag("count for"), formatFlag()},
		action: tabulatedBySite(status, nil),
	}.build()
}

func status(c *cli.Context, conn *connection) (*table, error) {
	if err := conn.site.CheckTables(c.Context); err != nil {
		return nil, err
	}
	counts, err := admin.CountJobs(c.Context, conn.site.DB, queues(c))
	if err != nil {
		return nil, err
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
	result := &table{columns: []string{"queue", "pending", "processing", "completed", "failed", "buried", "paused"}}
	for _, queue := range counts {
		result.add(queue.Queue, queue.Pending, queue.Processing, queue.Completed, queue.Failed, queue.Buried, queue.Paused)
	}
	return result, nil
}
