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

// The ways to run a command, by what it needs.
var (
	// connected needs only the database, and withPluginTables only the plugin's tables; it creates none.
	connected        = connectedBy((*daemon.Site).OpenWithoutBoot)
	withPluginTables = connectedBy((*daemon.Site).OpenWithoutBoot, (*daemon.Site).CheckTables)
	// bootedIfAble does better with the site's code. booted needs that, if there is a site.
	bootedIfAble    = connectedBy((*daemon.Site).OpenBootedIfAble)
	booted          = connectedBy((*daemon.Site).Open)
	bootedWithStore = func(do action) cli.ActionFunc { return bootedIfAble(withStore(do)) }
	// onNetwork has opened none of the network's sites yet.
	onNetwork = connectedBy((*daemon.Site).OpenNetwork)
)

func connectedBy(steps ...func(*daemon.Site, context.Context) error) func(action) cli.ActionFunc {
	return func(do action) cli.ActionFunc {
		return func(c *cli.Context) error {
			out, opts, err := parseCommonFlags(c)
			if err != nil {
				return err
			}
			conn := &connection{console: out, site: daemon.NewSite(opts)}
			defer conn.site.Close()
			for _, step := range steps {
				if err := step(conn.site, c.Context); err != nil {
					return err
				}
			}
			return do(c, conn)
		}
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

// withAnyTables is withStore for a command that also works on a site without Queuety.
func withAnyTables(do action) action {
	return func(c *cli.Context, conn *connection) error {
		if err := conn.site.OpenAnyTables(c.Context); err != nil {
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
	return out, opts, cmp.Or(err, checkNetworkFlags(c, opts), hideSecrets())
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

// secretFlags are kept from ps and, like the DSN, from the site's PHP.
var secretFlags = []string{"listen-token", "alert-url", "ping-url"}

func hideSecrets() (err error) {
	for _, flag := range secretFlags {
		err = cmp.Or(err, os.Unsetenv(environmentName(flag)[0]))
	}
	return err
}
