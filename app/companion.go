package app

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/bridge"
)

func companionCommands() *cli.Command {
	return group("companion", "manage the must-use plugin that stores the limits given at dispatch",
		command{
			name: "install", usage: "write the must-use plugin", example: "companion install --path=/var/www/site",
			action: connected(withStore(withSite(installCompanion))),
		}.build(),
		command{
			name: "update", usage: "replace another release's must-use plugin, if there is one", example: "companion update --path=/var/www/site",
			action: connected(withSite(func(c *cli.Context, conn *connection) error {
				if bridge.CompanionDiffers(conn.site.Info) {
					return installCompanion(c, conn)
				}
				conn.succeed("There is no companion to update.")
				return nil
			})),
		}.build(),
		command{
			name: "remove", usage: "delete the must-use plugin", example: "companion remove --path=/var/www/site",
			action: connected(withSite(func(_ *cli.Context, conn *connection) error {
				removed, err := bridge.RemoveCompanion(conn.site.Info)
				if err != nil {
					return err
				}
				if removed {
					conn.succeed("Removed the companion. The limits that it stored hold until `limit unset HANDLER --source=dispatch`.")
				} else {
					conn.succeed("The companion was not installed.")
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

func installCompanion(_ *cli.Context, conn *connection) error {
	path, err := bridge.InstallCompanion(conn.site.Info)
	return conn.confirm(err, "Installed %s", path)
}
