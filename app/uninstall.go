package app

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

func uninstallCommand() *cli.Command {
	return command{
		name: "uninstall", usage: "remove the worker's tables and companion, and leave the plugin's data", example: "uninstall --path=/var/www/site",
		// No variable sets --yes, so that no leftover setting answers the question.
		flags:  []cli.Flag{&cli.BoolFlag{Name: "yes", Usage: "do not ask", DisableDefaultText: true}, networkFlag("remove them from")},
		action: orWithNetwork(connected(uninstall), onNetwork(uninstall)),
	}.build()
}

func uninstall(c *cli.Context, conn *connection) error {
	plan, err := conn.site.PlanRemoval(c.Context, c.Bool("network"))
	if err != nil {
		return err
	}
	losses := plan.Losses()
	if len(losses) == 0 {
		conn.succeed("There is nothing to remove.")
		return nil
	}
	if !c.Bool("yes") {
		fmt.Fprintf(conn.stderr, "This removes for good:\n  %s\nThe plugin's jobs, logs and other data stay. Go on? [y/N] ", strings.Join(losses, "\n  "))
		if !isConfirmed(c) {
			return errors.New("nothing was removed; answer y, or give --yes")
		}
		// A worker may have started meanwhile.
		if plan, err = conn.site.PlanRemoval(c.Context, c.Bool("network")); err != nil {
			return err
		}
	}
	err = plan.Remove(c.Context)
	return conn.confirm(err, "Removed %s.", cmp.Or(strings.Join(plan.Losses(), "; "), "nothing"))
}

func isConfirmed(c *cli.Context) bool {
	answer, _ := bufio.NewReader(c.App.Reader).ReadString('\n') // no answer is a no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
