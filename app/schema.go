package app

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/daemon"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

func (p *program) schemaInstallCommand() *cli.Command {
	return command{
		name: "install", usage: "create those of the plugin's tables that are missing", example: "schema install --path=/var/www/site",
		action: bootedIfAble(func(c *cli.Context, conn *connection) error {
			if err := schema.Install(c.Context, conn.site.DB); err != nil {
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
			if c.Bool("network") {
				return upgradeNetwork(c)
			}
			return bootedIfAble(upgradeSchema)(c)
		},
	}.build()
}

func upgradeNetwork(c *cli.Context) error {
	out, opts, err := parseCommonFlags(c)
	if err != nil {
		return err
	}
	sites, err := listSites(c.Context, opts, func(tables *network.Tables) error { return tables.PrepareFleet(c.Context) })
	if err != nil {
		return err
	}
	var failures []error
	for _, which := range sites {
		err := onSite(c, out, opts, which, (*daemon.Site).OpenBootedIfAble, upgradeSchema)
		// A site that has never had the plugin has nothing to upgrade.
		if err != nil && !errors.Is(err, schema.ErrNoTable) {
			failures = append(failures, fmt.Errorf("%s: %w", which.Address, err))
		}
	}
	return errors.Join(failures...)
}

func upgradeSchema(c *cli.Context, conn *connection) error {
	added, err := schema.Upgrade(c.Context, conn.site.DB)
	if err == nil {
		conn.succeed("The tables are up to date; added %d columns and indexes to the plugin's.", added)
	}
	return err
}
