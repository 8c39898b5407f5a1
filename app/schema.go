package app

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/daemon"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

func schemaCommands() *cli.Command {
	return group("schema", "create or upgrade the tables",
		command{
			name: "install", usage: "create those of the plugin's tables that are missing", example: "schema install --path=/var/www/site",
			action: bootedIfAble(func(c *cli.Context, conn *connection) error {
				return conn.confirm(schema.Install(c.Context, conn.site.DB), "The tables are in place.")
			}),
		}.build(),
		command{
			name: "upgrade", usage: "create or migrate the worker's tables, and add what a jobs table from before Queuety 0.13 lacks",
			example: "schema upgrade --path=/var/www/site", flags: []cli.Flag{networkFlag("upgrade")},
			action: orWithNetwork(bootedIfAble(upgradeSchema), onNetwork(upgradeNetwork)),
		}.build(),
	)
}

func upgradeNetwork(c *cli.Context, conn *connection) error {
	if err := conn.site.NetworkTables().PrepareFleet(c.Context); err != nil {
		return err
	}
	var failures []error
	upgrade := func(_ string, site *daemon.Site) error { return upgradeSchema(c, &connection{conn.console, site}) }
	err := conn.site.EachSite(c.Context, (*daemon.Site).OpenBootedIfAble, upgrade, func(address string, err error) {
		// A site that has no tables at all has nothing to upgrade.
		if !errors.Is(err, schema.ErrNoTable) {
			failures = append(failures, fmt.Errorf("%s: %w", address, err))
		}
	})
	return cmp.Or(err, errors.Join(failures...))
}

func upgradeSchema(c *cli.Context, conn *connection) error {
	added, err := schema.Upgrade(c.Context, conn.site.DB)
	return conn.confirm(err, "The tables are up to date; added %d columns and indexes to the plugin's.", added)
}
