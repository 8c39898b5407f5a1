package app

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/database"
)

func hookCommands() *cli.Command {
	return group("hook", "see and steer WP-Cron's events and Action Scheduler's actions",
		hookListCommand(), hookLogCommand(), hookInspectCommand(),
		command{
			name: "pause", usage: "keep all workers from starting a hook, whose name may end in *", arguments: []string{"HOOK"},
			example: "hook pause 'feed_*'", action: onHook(admin.PauseHook),
		}.build(),
		command{
			name: "resume", usage: "end the pause of a hook", arguments: []string{"HOOK"},
			example: "hook resume 'feed_*'", action: onHook(admin.ResumeHook),
		}.build(),
		command{
			name: "set", usage: "change how all workers run a hook; the value default takes a setting back", arguments: []string{"HOOK"},
			example: "hook set crm_sync --attempts=5 --backoff=1m --timeout=10m",
			// No variable sets these, since they are stored.
			flags: []cli.Flag{
				&cli.StringFlag{Name: "concurrent", Usage: "take it out of its group's line, and run `N` of it at once"},
				&cli.StringFlag{Name: "attempts", Usage: "try a run that fails `N` times in all (default: 1)"},
				&cli.StringFlag{Name: "backoff", Usage: "the `TIME` between attempts (default: growing, as for jobs)"},
				&cli.StringFlag{Name: "timeout", Usage: "the `TIME` after which a run is stopped (default: 1h for an event, the site's failure period for an action)"},
			},
			action: setHook,
		}.build(),
		command{
			name: "unset", usage: "remove all that `hook set` has given a hook", arguments: []string{"HOOK"},
			example: "hook unset crm_sync", action: onHook(admin.UnsetHook),
		}.build(),
		command{
			name: "retry", usage: "run an event or an action again, by its id in `hook log`", arguments: []string{"RUN..."},
			example: "hook retry 42 43", action: onEach("RUN", "run", withAnyTables, retryRun),
		}.build(),
	)
}

// onHook runs a command that changes the rule of the pattern in its argument.
func onHook(change func(context.Context, *database.DB, string) (admin.Change, error)) func(*cli.Context) error {
	return func(c *cli.Context) error {
		pattern, err := admin.ParseHook(c.Args().First())
		if err != nil {
			return err
		}
		return connected(withAnyTables(func(c *cli.Context, conn *connection) error {
			return conn.report(change(c.Context, conn.site.DB, pattern))
		}))(c)
	}
}

func (c *console) report(change admin.Change, err error) error {
	if err != nil {
		return err
	}
	for _, warning := range change.Warnings {
		c.log.Warn(warning)
	}
	c.succeed("%s", change.Done)
	return nil
}

func setHook(c *cli.Context) error {
	settings := admin.HookSettings{Concurrent: text(c, "concurrent"), Attempts: text(c, "attempts"), Backoff: text(c, "backoff"), Timeout: text(c, "timeout")}
	if settings == (admin.HookSettings{}) {
		return errors.New("there is nothing to set; give --concurrent, --attempts, --backoff or --timeout")
	} else if err := settings.Check(); err != nil {
		return fmt.Errorf("--%w", err)
	}
	return onHook(func(ctx context.Context, db *database.DB, pattern string) (admin.Change, error) {
		return admin.SetHook(ctx, db, pattern, settings)
	})(c)
}

func retryRun(c *cli.Context, conn *connection, id int64) error {
	run, err := admin.ReadRun(c.Context, conn.site.DB, id)
	if err != nil {
		return err
	}
	return conn.report(admin.RetryRun(c.Context, conn.site.DB, run))
}

// optionalHook is the pattern in a command's argument, or empty.
func optionalHook(c *cli.Context) (string, error) {
	if !c.Args().Present() {
		return "", nil
	}
	return admin.ParseHook(c.Args().First())
}

// isAHook is the error of a command about jobs that was given a hook's name.
func isAHook(name, kind, instead string) error {
	return fmt.Errorf("%s is a hook of WP-Cron or Action Scheduler, and not a %s; nothing was changed. Use `queuety-worker %s`", name, kind, instead)
}

// shellWord quotes a name for a command that is to be copied.
func shellWord(name string) string {
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
