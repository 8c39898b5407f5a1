package app

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/bridge"
)

var errNoSite = errors.New("the companion is a file of the site; give --path")

func (p *program) companionInstallCommand() *cli.Command {
	return command{
		name: "install", usage: "write the must-use plugin", example: "companion install --path=/var/www/site",
		action: connected(withStore(func(_ *cli.Context, conn *connection) error {
			if !conn.hasSite {
				return errNoSite
			}
			if conn.store.Lacking != nil {
				return errors.Join(errors.New("the companion needs a table that the database user may not create"), conn.store.Lacking)
			}
			path, err := bridge.InstallCompanion(conn.info)
			if err != nil {
				return err
			}
			conn.succeed("Installed %s", path)
			return nil
		})),
	}.build()
}

func (p *program) companionRemoveCommand() *cli.Command {
	return command{
		name: "remove", usage: "delete the must-use plugin", example: "companion remove --path=/var/www/site",
		action: connected(func(_ *cli.Context, conn *connection) error {
			if !conn.hasSite {
				return errNoSite
			}
			removed, err := bridge.RemoveCompanion(conn.info)
			if err != nil {
				return err
			}
			if removed {
				conn.succeed("Removed the companion. The limits that it stored hold until `limit unset HANDLER --source=dispatch`.")
			} else {
				conn.succeed("The companion was not installed.")
			}
			return nil
		}),
	}.build()
}
