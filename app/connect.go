package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// connection is a command's way to the site and its database.
type connection struct {
	*console
	// pool is nil unless the site is booted.
	pool *bridge.Site
	// info holds only defaults unless hasSite is set.
	info    site.Info
	hasSite bool
	// renamed is --table-names.
	renamed map[string]string
	db      *wpdb.DB
	// store and limiter are set by openStore.
	store   *wpdb.Store
	limiter *limiter.Limiter
}

const defaultProcessAge = 10 * time.Minute

// oneProcess is the pool of a command that runs no jobs.
var oneProcess = options.Bridge{Most: 1, MaxAge: defaultProcessAge}

// action is the body of a command that has its connection.
type action = func(*cli.Context, *connection) error

// connected runs a command that needs only the database.
func connected(do action) func(*cli.Context) error {
	return connectedBy(func(c *cli.Context) (*connection, error) { return connectWithoutBoot(c, false) }, do)
}

// bootedIfAble runs a command that does better with the site's code.
func bootedIfAble(do action) func(*cli.Context) error {
	return connectedBy(func(c *cli.Context) (*connection, error) { return connectWithoutBoot(c, true) }, do)
}

// booted runs a command that needs the site's code, if there is a site.
func booted(do action) func(*cli.Context) error {
	return connectedBy(func(c *cli.Context) (*connection, error) { return connect(c.Context, c, oneProcess) }, do)
}

func connectedBy(open func(*cli.Context) (*connection, error), do action) func(*cli.Context) error {
	return func(c *cli.Context) error {
		conn, err := open(c)
		if err != nil {
			return err
		}
		defer conn.close()
		return do(c, conn)
	}
}

// withStore is for a command that also needs the tables to be in order.
func withStore(do action) action {
	return func(c *cli.Context, conn *connection) error {
		if err := conn.openStore(c.Context, nil); err != nil {
			return err
		}
		return do(c, conn)
	}
}

// usesSite reports whether the flags call for PHP.
func usesSite(c *cli.Context) bool {
	return text(c, "dsn") == "" || text(c, "path") != ""
}

// newConnection checks the flags, and connects to nothing yet.
func newConnection(c *cli.Context) (*connection, error) {
	out, err := openConsole(c)
	if err != nil {
		return nil, err
	}
	if !usesSite(c) && text(c, "url") != "" {
		return nil, errors.New("--url needs a site to boot: add --path, or pick the network's site with --table-prefix, as in wp_2_")
	}
	if c.App.Metadata[repeatsURL] == true {
		delete(c.App.Metadata, repeatsURL)
		out.log.Warn("--url is given more than once, and only the last counts; --network serves all sites of a network", "url", text(c, "url"))
	}
	if address, found := c.App.Metadata[currentSite].(string); found {
		out = out.about(address)
	}
	renamed, err := parseTableNames(text(c, "table-names"))
	return &connection{console: out, info: site.Info{Constants: site.DefaultConstants()}, renamed: renamed}, err
}

// connect takes the size and the lifetimes of the PHP pool from php. Only a worker that keeps processes waits out a maintenance.
func connect(ctx context.Context, c *cli.Context, php options.Bridge) (*connection, error) {
	conn, err := newConnection(c)
	if err != nil {
		return nil, err
	}
	if usesSite(c) {
		if err := conn.bootSite(ctx, c, php); err != nil {
			return nil, err
		}
	}
	if err := conn.openDatabase(ctx, c); err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

func (conn *connection) openDatabase(ctx context.Context, c *cli.Context) error {
	config, err := conn.databaseConfig(c)
	if err == nil {
		conn.db, err = wpdb.Open(ctx, config)
	}
	return err
}

// findSite completes php with what the flags say of the site.
func (conn *connection) findSite(c *cli.Context, php *options.Bridge) (err error) {
	if given := text(c, "path"); given != "" {
		php.Path, err = site.Locate(given)
	} else {
		php.Path, err = site.LocateUpward()
	}
	php.PHP, php.URL, php.Log, php.Usage = cmp.Or(text(c, "php"), "php"), text(c, "url"), conn.log, conn.usage
	// The flags have been read, and PHP has no business with the token.
	return cmp.Or(err, os.Unsetenv(environmentName("listen-token")[0]))
}

func (conn *connection) bootSite(ctx context.Context, c *cli.Context, php options.Bridge) (err error) {
	if err := conn.findSite(c, &php); err != nil {
		return err
	}
	if php.Least > 0 && site.InMaintenance(php.Path) {
		conn.log.Info("the site is in maintenance; waiting for that to end")
		for ctx.Err() == nil && site.InMaintenance(php.Path) {
			time.Sleep(200 * time.Millisecond)
		}
	}
	if conn.pool, err = bridge.Start(ctx, php); err != nil {
		return err
	}
	conn.info, conn.hasSite = *conn.pool.Info(), true
	return nil
}

func (conn *connection) usage(ctx context.Context, query rows.UsageQuery) (rows.Usage, error) {
	if conn.limiter == nil {
		return rows.Usage{}, errors.New("this command does not read rate limits")
	}
	return conn.limiter.Usage(ctx, query)
}

// databaseConfig lets the flags overrule the site, but not part it from the tables that its plugin uses.
func (conn *connection) databaseConfig(c *cli.Context) (wpdb.Config, error) {
	info := conn.info
	config := wpdb.Config{
		DSN: text(c, "dsn"), CAFile: text(c, "tls-ca"),
		TablePrefix: cmp.Or(text(c, "table-prefix"), info.TablePrefix), Tables: map[string]string{},
	}
	if conn.hasSite {
		config.Site = &info.Database
	}
	for short, name := range info.Tables {
		config.Tables[short] = config.TablePrefix + strings.TrimPrefix(name, info.TablePrefix)
	}
	maps.Copy(config.Tables, conn.renamed)
	if info.PluginVersion != "" && !maps.Equal(config.Tables, info.Tables) {
		return config, fmt.Errorf("the site's plugin keeps its jobs in %s; leave out --table-prefix and --table-names, "+
			"and pick a network's site with --url", info.Tables["jobs"])
	}
	return config, nil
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

func (conn *connection) openStore(ctx context.Context, queues []string) (err error) {
	if conn.store, err = wpdb.NewStore(ctx, conn.db, rows.Scope{Queues: queues}); err != nil {
		return err
	}
	conn.limiter, err = limiter.New(ctx, conn.db)
	return err
}

func (conn *connection) close() {
	if conn.pool != nil {
		conn.pool.Close()
	}
	if conn.db != nil {
		_ = conn.db.Close()
	}
}

// queueConfig has the parts that come from the site and the program.
func (p *program) queueConfig(conn *connection) queue.Config {
	runner := siteRunner{Runner: p.registry.Runner(conn.store), site: conn.store.Site(), limiter: conn.limiter}
	config := queue.Config{Store: conn.store, Info: conn.info, Go: runner, GoHandlers: p.goHandlers, Log: conn.log}
	if conn.pool != nil {
		config.PHP = conn.pool
	}
	return config
}

func runsAsRoot(c *cli.Context, conn *connection) bool {
	return conn.pool != nil && os.Geteuid() == 0 && !c.Bool("allow-root")
}
