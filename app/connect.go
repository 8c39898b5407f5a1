package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/daemon"
)

// connection is a command's console, and its way to the site.
type connection struct {
	*console
	site *daemon.Site
}

// action is the body of a command that has its connection.
type action = func(*cli.Context, *connection) error

// connected runs a command that needs only the database.
func connected(do action) func(*cli.Context) error {
	return connectedBy((*daemon.Site).OpenWithoutBoot, do)
}

// bootedIfAble runs a command that does better with the site's code.
func bootedIfAble(do action) func(*cli.Context) error {
	return connectedBy((*daemon.Site).OpenBootedIfAble, do)
}

// booted runs a command that needs the site's code, if there is a site.
func booted(do action) func(*cli.Context) error {
	return connectedBy((*daemon.Site).Open, do)
}

func connectedBy(open func(*daemon.Site, context.Context) error, do action) func(*cli.Context) error {
	return func(c *cli.Context) error {
		out, opts, err := parseCommonFlags(c)
		if err != nil {
			return err
		}
		conn := &connection{console: out, site: daemon.NewSite(opts)}
		defer conn.site.Close()
		if err := open(conn.site, c.Context); err != nil {
			return err
		}
		return do(c, conn)
	}
}

// withStore is for a command that also needs the tables to be in order.
func withStore(do action) action {
	return func(c *cli.Context, conn *connection) error {
		if err := conn.site.OpenStore(c.Context, nil); err != nil {
			return err
		}
		return do(c, conn)
	}
}

// parseCommonFlags connects to nothing yet.
func parseCommonFlags(c *cli.Context) (*console, daemon.Options, error) {
	out, err := openConsole(c)
	if err != nil {
		return nil, daemon.Options{}, err
	}
	p := c.App.Metadata[programKey].(*program)
	opts := daemon.Options{
		Path: text(c, "path"), URL: text(c, "url"), PHPBinary: cmp.Or(text(c, "php"), "php"), AllowRoot: c.Bool("allow-root"),
		DSN: text(c, "dsn"), CAFile: text(c, "tls-ca"), TablePrefix: text(c, "table-prefix"),
		Registry: p.registry, GoHandlers: p.goHandlers, Log: out.log,
	}
	if !opts.UsesPHP() && opts.URL != "" {
		return nil, opts, errors.New("--url needs a site to boot: add --path, or pick the network's site with --table-prefix, as in wp_2_")
	}
	if p.repeatsURL {
		out.log.Warn("--url is given more than once, and only the last counts; --network serves all sites of a network", "url", opts.URL)
	}
	opts.TableNames, err = parseTableNames(text(c, "table-names"))
	// The flags have been read, and PHP has no business with the token.
	return out, opts, cmp.Or(err, checkNetworkFlags(c, opts), os.Unsetenv(environmentName("listen-token")[0]))
}

func parseTableNames(value string) (map[string]string, error) {
	renamed := map[string]string{}
	for _, entry := range list(value) {
		short, name, _ := strings.Cut(entry, "=")
		if name = strings.TrimSpace(name); name == "" {
			return nil, fmt.Errorf("--table-names has %q, but needs pairs such as jobs=wp_tasks", entry)
		}
		renamed[strings.ToLower(strings.TrimSpace(short))] = name
	}
	return renamed, nil
}
