package app

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
)

func (p *program) recoverCommand() *cli.Command {
	return command{
		name: "recover", usage: "retry or bury the jobs of workers that have died", example: "recover",
		action: booted(withStore(func(c *cli.Context, conn *connection) error {
			recovered, err := conn.site.Recover(c.Context)
			return conn.confirm(err, "Recovered %d stale jobs.", recovered)
		})),
	}.build()
}

func (p *program) scheduleRunCommand() *cli.Command {
	return command{
		name: "run", usage: "enqueue a job for each schedule that is due", example: "schedule run",
		action: booted(withStore(func(c *cli.Context, conn *connection) error {
			if conn.site.Info.PluginVersion == "" {
				return errors.New("schedules are worked out by the Queuety plugin; give --path a site that has it")
			}
			enqueued, err := conn.site.Pool.Upkeep(c.Context, attempt.TickSchedules)
			return conn.confirm(err, "Scheduler tick complete. Enqueued %d jobs.", enqueued)
		})),
	}.build()
}

func (p *program) handlerForgetCommand() *cli.Command {
	return command{
		name: "forget", usage: "let PHP have the jobs of a name that is no longer served in Go", arguments: []string{"HANDLER"},
		example: "handler forget resize",
		action: connected(withStore(func(c *cli.Context, conn *connection) error {
			name := c.Args().First()
			if known, err := fleet.ForgetGoHandler(c.Context, conn.site.DB, name); err != nil {
				return err
			} else if !known {
				return fmt.Errorf("no worker has served %q in Go; names are exact", name)
			}
			conn.succeed("Forgot the Go handler %s. A worker that still serves it will record it again.", name)
			return nil
		})),
	}.build()
}
