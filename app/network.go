package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func networkFlag(usage string) cli.Flag {
	return switchFlag("network", usage+" every site of a multisite network")
}

// connectToNetwork loads no plugin, so that no site's trouble keeps the others from being served.
func connectToNetwork(c *cli.Context) (*connection, error) {
	switch {
	case !usesSite(c):
		return nil, errors.New("--network needs the network's code to boot: add --path")
	case text(c, "table-prefix") != "" || text(c, "table-names") != "":
		return nil, errors.New("with --network each site names its own tables; leave out --table-prefix and --table-names")
	case c.Bool("once"):
		return nil, errors.New("--once runs one job of one site; give --url, or use flush --network")
	}
	conn, err := connectBySettings(c)
	if err == nil && conn.info.Network == nil {
		conn.close()
		err = errors.New("the site is not a multisite network; leave out --network")
	}
	return conn, err
}

// checkIsSite makes sure that a site's address has led to that site, and not to another one's tables.
func (conn *connection) checkIsSite(which rows.NetworkSite) error {
	if booted := conn.info.Network; booted == nil || booted.SiteID != which.ID {
		return fmt.Errorf("its address leads to another site than number %d; check sunrise.php, and that no two sites have that address", which.ID)
	}
	return nil
}

// currentSite is the key of the app's metadata that has the log name a site.
const currentSite = "site"

// eachSite runs a command that needs no worker for one site after another, as if --url named it.
func eachSite(c *cli.Context, first func(*connection, *wpdb.Network) error, do func(rows.NetworkSite) error) error {
	conn, err := connectToNetwork(c)
	if err != nil {
		return err
	}
	network := wpdb.NewNetwork(conn.db, *conn.info.Network, nil)
	sites, err := network.Sites(c.Context)
	if err == nil && first != nil {
		err = first(conn, network)
	}
	conn.close()
	for i := 0; err == nil && i < len(sites); i++ {
		c.App.Metadata[currentSite] = sites[i].Address
		if err = c.Set("url", sites[i].URL()); err == nil {
			err = do(sites[i])
		}
	}
	return err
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
func tabulatedBySite(build tableBuilder, ofAll func(context.Context, *wpdb.Network) (*table, error)) func(*cli.Context) error {
	return func(c *cli.Context) error {
		if !c.Bool("network") {
			return tabulated(connected, build)(c)
		}
		write, err := parseFormat(c)
		if err != nil {
			return err
		}
		var out *console
		all := &table{whenEmpty: "No site of the network could be read."}
		err = eachSite(c, func(conn *connection, network *wpdb.Network) error {
			if out = conn.console; ofAll == nil {
				return nil
			}
			part, err := ofAll(c.Context, network)
			all.addSite("all", part)
			return err
		}, func(which rows.NetworkSite) error {
			err := connected(func(c *cli.Context, conn *connection) error {
				if err := conn.checkIsSite(which); err != nil {
					return err
				}
				part, err := build(c, conn)
				if err == nil {
					all.addSite(which.Address, part)
				}
				return err
			})(c)
			if err != nil {
				out.log.Warn("the site is left out", "site", which.Address, "error", err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return write(all, c.App.Writer)
	}
}
