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

// listSites also calls first, which may be nil, while the network is open.
func listSites(ctx context.Context, opts daemon.Options, first func(*network.Tables) error) ([]network.ListedSite, error) {
	root := daemon.NewSite(opts)
	defer root.Close()
	tables, err := root.OpenNetwork(ctx, nil)
	if err != nil {
		return nil, err
	}
	sites, err := tables.Sites(ctx)
	if err == nil && first != nil {
		err = first(tables)
	}
	return sites, err
}

// addSite appends a site's rows to a table of all, whose first column names the site.
func (t *table) addSite(address string, part *table) {
	t.columns, t.whenEmpty = slices.Concat([]string{"site"}, part.columns), part.whenEmpty
	for _, row := range part.rows {
		t.add(slices.Concat([]any{address}, row)...)
	}
}

type tableBuilder = func(*cli.Context, *connection) (*table, error)

// tabulatedBySite is tabulated, for a command that takes --network. A site that cannot be read is reported and left out.
// The rows of ofAll, which may be nil, come first.
func tabulatedBySite(build tableBuilder, ofAll func(context.Context, *network.Tables) (*table, error)) func(*cli.Context) error {
	return func(c *cli.Context) error {
		if !c.Bool("network") {
			return tabulated(connected, build)(c)
		}
		write, err := parseFormat(c)
		if err != nil {
			return err
		}
		out, opts, err := parseCommonFlags(c)
		if err != nil {
			return err
		}
		all := &table{whenEmpty: "No site of the network could be read."}
		sites, err := listSites(c.Context, opts, func(tables *network.Tables) error {
			if ofAll == nil {
				return nil
			}
			part, err := ofAll(c.Context, tables)
			all.addSite("all", part)
			return err
		})
		if err != nil {
			return err
		}
		for _, which := range sites {
			err := onSite(c, out, opts, which, (*daemon.Site).OpenWithoutBoot, func(c *cli.Context, conn *connection) error {
				part, err := build(c, conn)
				if err == nil {
					all.addSite(which.Address, part)
				}
				return err
			})
			if err != nil {
				out.log.Warn("the site is left out", "site", which.Address, "error", err)
			}
		}
		return write(all, c.App.Writer)
	}
}

// onSite runs do on one site of a network, once it is sure to be that one.
func onSite(c *cli.Context, out *console, opts daemon.Options, which network.ListedSite, open func(*daemon.Site, context.Context) error, do action) error {
	conn := &connection{console: out, site: daemon.NewSite(opts.ForSite(which))}
	defer conn.site.Close()
	if err := open(conn.site, c.Context); err != nil {
		return err
	}
	if err := conn.site.CheckIs(which); err != nil {
		return err
	}
	return do(c, conn)
}
