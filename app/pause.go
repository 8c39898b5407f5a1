package app

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/jobs"
)

func (p *program) pauseCommand() *cli.Command {
	return command{
		name: "pause", usage: "keep all workers from starting the jobs of a queue", arguments: []string{"QUEUE"}, example: "pause mail",
		action: onQueues(func(c *cli.Context, conn *connection, queue string) error {
			found, err := admin.Search(c.Context, conn.site.DB, admin.JobQuery{Queues: []string{queue}, Limit: 1}, 0)
			if err == nil {
				err = admin.Pause(c.Context, conn.site.DB, queue)
			}
			if err != nil {
				return err
			}
			if len(found.Jobs) == 0 {
				conn.log.Warn("the queue has no jobs; check its name with `status`", "queue", queue)
			}
			conn.succeed("Queue '%s' paused.", queue)
			return nil
		}),
	}.build()
}

func (p *program) resumeCommand() *cli.Command {
	return command{
		name: "resume", usage: "end the pause of a queue", arguments: []string{"QUEUE"}, example: "resume mail",
		action: onQueues(func(c *cli.Context, conn *connection, queue string) error {
			if wasPaused, err := admin.Resume(c.Context, conn.site.DB, queue); err != nil {
				return err
			} else if !wasPaused {
				conn.log.Warn("the queue was not paused; check its name with `status`", "queue", queue)
			}
			conn.succeed("Queue '%s' resumed.", queue)
			return nil
		}),
	}.build()
}

// onQueues runs a command for each queue in its argument, once all the names are known to be good.
func onQueues(action func(c *cli.Context, conn *connection, queue string) error) func(*cli.Context) error {
	return func(c *cli.Context) error {
		names := list(c.Args().First())
		if len(names) == 0 {
			return errors.New("the queue name is empty")
		}
		for _, queue := range names {
			if err := (jobs.Request{Handler: "any", Queue: queue}).Validate(); err != nil {
				return err
			}
		}
		return connected(func(c *cli.Context, conn *connection) error {
			for _, queue := range names {
				if admin.IsHookAndNoQueue(c.Context, conn.site.DB, queue) {
					return isAHook(queue, "queue", "hook "+c.Command.Name+" "+shellWord(queue))
				}
			}
			if err := conn.site.CheckTables(c.Context); err != nil {
				return err
			}
			for _, queue := range names {
				if err := action(c, conn, queue); err != nil {
					return err
				}
			}
			return nil
		})(c)
	}
}
