package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// SiteHost is the host name of every site.
	SiteHost = "example.test"
	// SecondSitePath is where a network's second site lives on SiteHost.
	SecondSitePath = "/second/"
)

// PluginState says what a site has of the Queuety plugin.
type PluginState int

// The states that the plugin can be in.
const (
	// PluginAbsent leaves the plugin out.
	PluginAbsent PluginState = iota
	// PluginActive activates the plugin and lets it create its tables.
	PluginActive
	// PluginInactive puts the plugin in wp-content/plugins and never loads it.
	PluginInactive
)

// SiteOptions configures NewSite. Redis, Memcached, DBHost, Config and MustUse take effect after WordPress is installed,
// so they may break the site on purpose. Only with PluginActive must the site boot under Config,
// which can rename the plugin's tables.
type SiteOptions struct {
	Plugin PluginState
	// Shop makes a site of the current WordPress with WooCommerce, which on a network only the main site has. It implies PluginActive.
	Shop bool
	// Parts names plugins among the parts of real sites, such as "wp-mail-smtp", to put in wp-content/plugins.
	// They are not active. They make it a site of the current WordPress.
	Parts []string
	// Redis, if set, is the server that the Redis Object Cache drop-in uses. Give each site its own.
	Redis *Redis
	// Memcached, if set, is the server that the Memcached drop-in uses. Config may add to $memcached_servers.
	Memcached *Memcached
	// Multisite makes a subdirectory network with a second site at SecondSitePath. Plugin applies to both sites.
	Multisite bool
	// DBHost is the value of DB_HOST, by default 127.0.0.1 and the server's port.
	DBHost string
	// TablePrefix is WordPress's table prefix, by default "wp_".
	TablePrefix string
	// Config is PHP code for wp-config.php, without an opening tag.
	Config string
	// MustUse lists files to copy into wp-content/mu-plugins.
	MustUse []string
	// Lean leaves out core's blocks and widgets for the sake of a quicker boot, unless the site has real plugins.
	Lean bool
	// Cache, if set, holds the tables of each kind of site, so that the installer runs once for a kind.
	Cache Cache
}

// CheckParts returns an error if this machine lacks a copy of something that the site needs.
func (opts SiteOptions) CheckParts() error {
	if dir, ok := PluginDir(); !ok && (opts.Plugin != PluginAbsent || opts.Shop) {
		return fmt.Errorf("no Queuety plugin with a Composer autoloader in %s (see QUEUETY_PLUGIN_DIR)", dir)
	}
	parts := opts.pluginParts()
	if opts.hasCurrentCore() {
		parts = append(parts, partWordPress)
	}
	if opts.Redis != nil {
		parts = append(parts, partRedisCache)
	}
	if opts.Memcached != nil {
		parts = append(parts, partMemcached)
	}
	for _, part := range parts {
		if _, err := PartDir(part); err != nil {
			return err
		}
	}
	return nil
}

func (opts SiteOptions) pluginParts() []string {
	parts := slices.Clone(opts.Parts)
	if opts.Shop {
		parts = append(parts, partWooCommerce)
	}
	return parts
}

// hasCurrentCore holds for a site with real plugins, for which Debian's WordPress is too old.
func (opts SiteOptions) hasCurrentCore() bool {
	return len(opts.pluginParts()) > 0
}

// Site is an installed WordPress that spawns no cron, sends no mail and makes requests only to loopback.
// Its wp-includes, wp-admin and plugin are links to shared copies: do not write there.
type Site struct {
	// Dir holds wp-load.php, wp-config.php and wp-content.
	Dir string

	root        string // the temporary folder around Dir, which also holds the rig's own PHP
	requestPath string
}

// NewSite installs WordPress into db and a temporary folder.
func NewSite(ctx context.Context, db *Database, opts SiteOptions) (*Site, error) {
	root, err := os.MkdirTemp("", "queuety-site-")
	if err != nil {
		return nil, fmt.Errorf("create a site: %w", err)
	}
	s := &Site{Dir: filepath.Join(root, "wordpress"), root: root, requestPath: "/"}
	if err := s.install(ctx, db, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("create a site: %w", err), s.Remove())
	}
	return s, nil
}

// Second returns a view of a network whose Command and Eval boot the site at SecondSitePath.
func (s *Site) Second() *Site {
	second := *s
	second.requestPath = SecondSitePath
	return &second
}

// Remove deletes the site's files. Its tables go with the database.
func (s *Site) Remove() error {
	return os.RemoveAll(s.root)
}

func (s *Site) install(ctx context.Context, db *Database, opts SiteOptions) error {
	if err := opts.CheckParts(); err != nil {
		return err
	}
	if opts.Shop {
		opts.Plugin = PluginActive
	}
	if err := s.layOutFiles(opts); err != nil {
		return err
	}

	config := siteConfig{db: db, host: db.Server.address(), tablePrefix: cmp.Or(opts.TablePrefix, "wp_")}
	if err := s.provideTables(ctx, config, opts); err != nil {
		return err
	}

	if opts.Lean && !opts.hasCurrentCore() {
		opts.MustUse = append(slices.Clip(opts.MustUse), s.phpFile("boot-lean.php"))
	}
	for _, file := range opts.MustUse {
		if err := copyFile(file, s.mustUseDir()); err != nil {
			return err
		}
	}
	config.host, config.multisite, config.extra = cmp.Or(opts.DBHost, config.host), opts.Multisite, opts.Config
	if opts.Redis != nil {
		if err := s.addRedisDropIn(); err != nil {
			return err
		}
		config.extra += fmt.Sprintf("\ndefined('WP_REDIS_PORT') || define('WP_REDIS_PORT', %d);", opts.Redis.Port)
	}
	if opts.Memcached != nil {
		if err := copyFile(cachePath(partMemcached, "object-cache.php"), filepath.Join(s.Dir, "wp-content")); err != nil {
			return err
		}
		config.extra += fmt.Sprintf("\n$memcached_servers['default'][] = '127.0.0.1:%d';", opts.Memcached.Port)
	}
	return config.write(s.Dir)
}

func (s *Site) provideTables(ctx context.Context, config siteConfig, opts SiteOptions) error {
	tables, err := config.db.tables(ctx)
	if err != nil {
		return err
	}
	if renamed := strings.Contains(opts.Config, "QUEUETY_TABLE"); renamed || len(tables) > 0 || opts.Cache == "" {
		return s.createTables(ctx, config, opts)
	}
	kind := fmt.Sprintf("site-%s-%s-%t-%t-%t-%t",
		config.db.Server.Engine, config.tablePrefix, opts.Plugin == PluginActive, opts.Multisite, opts.Shop, opts.hasCurrentCore())
	installed := false
	dump, err := opts.Cache.Once(kind, func(path string) error {
		installed = true
		if err := s.createTables(ctx, config, SiteOptions{Plugin: opts.Plugin, Multisite: opts.Multisite, Shop: opts.Shop}); err != nil {
			return err
		}
		return config.db.dump(ctx, path)
	})
	if err != nil || installed {
		return err
	}
	return config.db.restore(ctx, dump)
}

func (s *Site) createTables(ctx context.Context, config siteConfig, opts SiteOptions) error {
	if err := s.installWordPress(ctx, config, opts); err != nil || opts.Plugin != PluginActive {
		return err
	}
	config.multisite, config.extra = opts.Multisite, opts.Config
	if err := s.createPluginTables(ctx, config); err != nil || !opts.Shop {
		return err
	}
	return s.installShop(ctx)
}

func (s *Site) installWordPress(ctx context.Context, config siteConfig, opts SiteOptions) error {
	var args []string
	if opts.Plugin == PluginActive {
		args = append(args, "activate")
	}
	if opts.Multisite {
		args = append(args, "network")
	}

	if err := s.runInstaller(ctx, config, "install-site.php", args); err != nil || !opts.Multisite {
		return err
	}
	config.multisite = true
	return s.runInstaller(ctx, config, "install-second-site.php", args)
}

func (s *Site) runInstaller(ctx context.Context, config siteConfig, script string, args []string) error {
	config.extra = "define('WP_INSTALLING', true);"
	if err := config.write(s.Dir); err != nil {
		return err
	}
	if _, err := outputOf(s.scriptCommand(ctx, s.phpFile(script), args...)); err != nil {
		return fmt.Errorf("%s: %w", script, err)
	}
	return nil
}

// createPluginTables boots each site once, which is when the plugin creates what it lacks.
func (s *Site) createPluginTables(ctx context.Context, config siteConfig) error {
	if err := config.write(s.Dir); err != nil {
		return err
	}
	sites := []*Site{s}
	if config.multisite {
		sites = append(sites, s.Second())
	}
	for _, site := range sites {
		if _, err := site.Eval(ctx, `\Queuety\Queuety::queue();`); err != nil {
			return fmt.Errorf("load the plugin: %w", err)
		}
	}
	return nil
}

// installShop ends with a plain boot, in which WooCommerce does what it does once after an installation.
func (s *Site) installShop(ctx context.Context) error {
	if _, err := s.Eval(ctx, `update_option('active_plugins', ['queuety/queuety.php', 'woocommerce/woocommerce.php']);`); err != nil {
		return fmt.Errorf("activate WooCommerce: %w", err)
	}
	if _, err := outputOf(s.scriptCommand(ctx, s.phpFile("install-shop.php"))); err != nil {
		return fmt.Errorf("install WooCommerce: %w", err)
	}
	if _, err := s.Eval(ctx, ""); err != nil {
		return fmt.Errorf("boot the shop: %w", err)
	}
	return nil
}
