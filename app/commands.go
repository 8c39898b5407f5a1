package app

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

// commands lists the commands in the order of the help.
func (p *program) commands() []*cli.Command {
	return []*cli.Command{
		p.workCommand(),
		p.flushCommand(),
		p.dispatchCommand(),
		p.statusCommand(),
		p.listCommand(),
		p.failuresCommand(),
		p.inspectCommand(),
		p.workersCommand(),
		p.logCommand(),
		p.metricsCommand(),
		p.retryCommand(),
		p.retryBuriedCommand(),
		p.buryCommand(),
		p.deleteCommand(),
		p.pauseCommand(),
		p.resumeCommand(),
		p.recoverCommand(),
		p.purgeCommand(),
		p.doctorCommand(),
		group("schedule", "enqueue the jobs of schedules", p.scheduleRunCommand()),
		hookCommands(),
		limitCommands(),
		p.quotaCommands(),
		companionCommands(),
		group("handler", "manage the fleet's record of Go handlers", p.handlerForgetCommand()),
		schemaCommands(),
		uninstallCommand(),
		completionCommand(),
	}
}

func group(name, usage string, commands ...*cli.Command) *cli.Command {
	return &cli.Command{Name: name, Usage: usage, Subcommands: commands, HideHelpCommand: true}
}

// command describes a command that does something.
type command struct {
	name, usage, example string
	// arguments are the names of the arguments. The last may be repeated if it ends in dots, and left out if it is in brackets.
	arguments []string
	flags     []cli.Flag
	action    func(*cli.Context) error
}

func (c command) build() *cli.Command {
	return &cli.Command{
		Name: c.name, Usage: c.usage, ArgsUsage: strings.Join(c.arguments, " "), HideHelpCommand: true,
		Description:  "Example: queuety-worker " + c.example,
		Flags:        append(c.flags, commonFlags()...),
		OnUsageError: func(_ *cli.Context, err error, _ bool) error { return err },
		Action: func(ctx *cli.Context) error {
			example := "; for example: queuety-worker " + c.example
			if given := ctx.Args().Slice(); len(given) > len(c.arguments) && !strings.HasSuffix(ctx.Command.ArgsUsage, "...") {
				return fmt.Errorf("unexpected argument %q%s", withoutLogin(given[len(c.arguments)]), example)
			} else if len(given) < len(c.arguments) && !strings.HasPrefix(c.arguments[len(given)], "[") {
				return errors.New(strings.TrimSuffix(c.arguments[len(given)], "...") + " is missing" + example)
			}
			return c.action(ctx)
		},
	}
}
