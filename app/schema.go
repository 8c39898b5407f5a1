package app

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func (p *program) schemaInstallCommand() *cli.Command {
	return command{
		name: "install", usage: "create those of the plugin's tables that are missing", example: "schema install --path=/var/www/site",
		action: bootedIfAble(func(c *cli.Context, conn *connection) error {
			if err := conn.db.InstallSchema(c.Context); err != nil {
				return err
			}
			conn.succeed("The tables are in place.")
			return nil
		}),
	}.build()
}

func (p *program) schemaUpgradeCommand() *cli.Command {
	return command{
		name: "upgrade", usage: "create or migrate the worker's tables, and add what a jobs table from before Queuety 0.13 lacks",
		example: "schema upgrade --path=/var/www/site", flags: []cli.Flag{networkFlag("upgrade")},
		action: func(c *cli.Context) error {
			if !c.Bool("network") {
				return bootedIfAble(upgradeSchema)(c)
			}
			var failures []error
			openRoll := func(_ *connection, network *wpdb.Network) error { return network.OpenRoll(c.Context) }
			err := eachSite(c, openRoll, func(which rows.NetworkSite) error {
				err := bootedIfAble(func(c *cli.Context, conn *connection) error {
					if err := conn.checkIsSite(which); err != nil {
						return err
					}
					return upgradeSchema(c, conn)
				})(c)
				// A site that has never had the plugin has nothing to upgrade.
				if err != nil && !errors.Is(err, wpdb.ErrNoTable) {
					failures = append(failures, fmt.Errorf("%s: %w", which.Address, err))
				}
				return nil
			})
			return errors.Join(append(failures, err)...)
		},
	}.build()
}

func upgradeSchema(c *cli.Context, conn *connection) error {
	added, err := conn.db.UpgradeSchema(c.Context)
	if err == nil {
		conn.succeed("The tables are up to date; added %d columns and indexes to the plugin's.", added)
	}
	return err
}
