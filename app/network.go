package app

import (
	"context"
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/daemon"
	"github.com/queuety-worker/queuety-worker/internal/network"
)

func networkFlag(usage string) cli.Flag {
	return switchFlag("network", usage+" every site of a multisite network")
}

func checkNetworkFlags(c *cli.Context, opts daemon.Options) error {
	switch {
	case !c.Bool("network"):
	case !opts.UsesPHP():
		return errors.New("--network needs the network's code to boot: add --path")
	case opts.TablePrefix != "" || text(c, "table-names") != "":
		return errors.New("with --network each site names its own tables; leave out --table-prefix and --table-names")
	case c.Bool("once"):
		return errors.New("--once runs one job of one site; give --url, or use flush --network")
	}
	return nil
}

// orWithNetwork picks a command's action by --network.
func orWithNetwork(single, network cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		if c.Bool("network") {
			return network(c)
		}
		return single(c)
	}
}

// addSite appends a site's rows to a table of all, whose first column names the site.
func (t *table) addSite(address string, part *table) {
	t.columns, t.whenEmpty = slices.Concat([]string{"site"}, part.columns), part.whenEmpty
	for _, row := range part.rows {
		t.add(slices.Concat([]any{address}, row)...)
	}
}

// tabulatedBySite is tabulated, for a command that takes --network. A site that cannot be read is reported and left out.
// The rows of ofAll, which may be nil, come first.
func tabulatedBySite(build tableBuilder, ofAll func(context.Context, *network.Tables) (*table, error)) func(*cli.Context) error {
	return orWithNetwork(tabulated(connected, build), tabulated(onNetwork, func(c *cli.Context, conn *connection) (*table, error) {
		all := &table{whenEmpty: "No site of the network could be read."}
		if ofAll != nil {
			part, err := ofAll(c.Context, conn.site.NetworkTables())
			if err != nil {
				return nil, err
			}
			all.addSite("all", part)
		}
		return all, conn.site.EachSite(c.Context, (*daemon.Site).OpenWithoutBoot, func(address string, site *daemon.Site) error {
			part, err := build(c, &connection{conn.console, site})
			if err == nil {
				all.addSite(address, part)
			}
			return err
		}, func(address string, err error) { conn.log.Warn("the site is left out", "site", address, "error", err) })
	}))
}
