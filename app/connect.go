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
	// pool is nil, and info holds only defaults, when no PHP is used.
	pool *bridge.Pool
	info site.Info
	db   *wpdb.DB
	// store and limiter are set by openStore.
	store   *wpdb.Store
	limiter *limiter.Limiter
}

const defaultProcessAge = 10 * time.Minute

// connected runs a command that needs at most one PHP process.
func connected(action func(*cli.Context, *connection) error) func(*cli.Context) error {
	return func(c *cli.Context) error {
		conn, err := connect(c.Context, c, options.Bridge{Most: 1, MaxAge: defaultProcessAge})
		if err != nil {
			return err
		}
		defer conn.close()
		return action(c, conn)
	}
}

// withStore is connected, for a command that also needs the tables to be in order.
func withStore(action func(*cli.Context, *connection) error) func(*cli.Context) error {
	return connected(func(c *cli.Context, conn *connection) error {
		if err := conn.openStore(c.Context, nil); err != nil {
			return err
		}
		return action(c, conn)
	})
}

// connect takes the size and the lifetimes of the PHP pool from php. Only a worker that keeps processes waits out a maintenance.
func connect(ctx context.Context, c *cli.Context, php options.Bridge) (*connection, error) {
	out, err := openConsole(c)
	if err != nil {
		return nil, err
	}
	conn := &connection{console: out, info: site.Info{Constants: site.DefaultConstants()}}
	renamed, err := parseTableNames(text(c, "table-names"))
	if err != nil {
		return nil, err
	}
	if text(c, "dsn") == "" || text(c, "path") != "" {
		if err := conn.bootSite(ctx, c, php); err != nil {
			return nil, err
		}
	} else if text(c, "url") != "" {
		return nil, errors.New("--url needs a site to boot: add --path, or pick the network's site with --table-prefix, as in wp_2_")
	}

	config, err := conn.databaseConfig(c, renamed)
	if err == nil {
		conn.db, err = wpdb.Open(ctx, config)
	}
	if err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

func (conn *connection) bootSite(ctx context.Context, c *cli.Context, php options.Bridge) error {
	locate := site.LocateUpward
	if given := text(c, "path"); given != "" {
		locate = func() (string, error) { return site.Locate(given) }
	}
	path, err := locate()
	if err != nil {
		return err
	}
	if php.Least > 0 && site.InMaintenance(path) {
		conn.log.Info("the site is in maintenance; waiting for that to end")
		for ctx.Err() == nil && site.InMaintenance(path) {
			time.Sleep(200 * time.Millisecond)
		}
	}
	// The flags have been read, and PHP has no business with the token.
	if err := os.Unsetenv(environmentName("listen-token")[0]); err != nil {
		return err
	}
	php.PHP, php.Path, php.URL, php.Log, php.Usage = cmp.Or(text(c, "php"), "php"), path, text(c, "url"), conn.log, conn.usage
	if conn.pool, err = bridge.Start(ctx, php); err != nil {
		return err
	}
	conn.info = conn.pool.Info()
	return nil
}

func (conn *connection) usage(ctx context.Context, query rows.UsageQuery) (rows.Usage, error) {
	if conn.limiter == nil {
		return rows.Usage{}, errors.New("this command does not read rate limits")
	}
	return conn.limiter.Usage(ctx, query)
}

// databaseConfig lets the flags overrule the site, but not part it from the tables that its plugin uses.
func (conn *connection) databaseConfig(c *cli.Context, renamed map[string]string) (wpdb.Config, error) {
	info := conn.info
	config := wpdb.Config{
		DSN: text(c, "dsn"), CAFile: text(c, "tls-ca"),
		TablePrefix: cmp.Or(text(c, "table-prefix"), info.TablePrefix), Tables: map[string]string{},
	}
	if conn.pool != nil {
		config.Site = &info.Database
	}
	for short, name := range info.Tables {
		config.Tables[short] = config.TablePrefix + strings.TrimPrefix(name, info.TablePrefix)
	}
	maps.Copy(config.Tables, renamed)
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
	config := queue.Config{Store: conn.store, Info: conn.info, Go: p.registry.Runner(conn.store), GoHandlers: p.goHandlers, Log: conn.log}
	if conn.pool != nil {
		config.PHP = conn.pool
	}
	return config
}

func runsAsRoot(c *cli.Context, conn *connection) bool {
	return conn.pool != nil && os.Geteuid() == 0 && !c.Bool("allow-root")
}
