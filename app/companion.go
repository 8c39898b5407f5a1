package app

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/bridge"
)

func companionCommands() *cli.Command {
	return group("companion", "manage the must-use plugin that stores the limits given at dispatch",
		command{
			name: "install", usage: "write the must-use plugin, as work does by itself where it may", example: "companion install --path=/var/www/site",
			action: connected(withStore(withSite(installCompanion))),
		}.build(),
		command{
			name: "remove", usage: "delete the must-use plugin, and keep work from writing it", example: "companion remove --path=/var/www/site",
			action: connected(withSite(func(c *cli.Context, conn *connection) error {
				removed, err := conn.site.RemoveCompanion(c.Context)
				if err != nil {
					return err
				}
				if removed {
					conn.succeed("Removed the companion, until `companion install`. The limits that it stored hold until `limit unset HANDLER --source=dispatch`.")
				} else {
					conn.succeed("The companion was not installed, and no worker will install it.")
				}
				return nil
			})),
		}.build(),
	)
}

func withSite(do action) action {
	return func(c *cli.Context, conn *connection) error {
		if !conn.site.HasWordPress {
			return errors.New("the companion is a file of the site; give --path")
		}
		return do(c, conn)
	}
}

func installCompanion(c *cli.Context, conn *connection) error {
	return conn.confirm(conn.site.InstallCompanion(c.Context), "Installed %s", bridge.CompanionPath(conn.site.Info))
}
