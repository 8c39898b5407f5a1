// Package daemon opens a site's PHP and database, and runs a worker on one site or on all of a network. It knows no flags.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/internal/connections"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/timing"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// Options say where a site is, and which program opens it.
type Options struct {
	// Path is empty for the site that the current folder is in, or with a DSN for none.
	Path, URL, PHPBinary string
	// These overrule what the site says of its database.
	DSN, CAFile, TablePrefix string
	TableNames               map[string]string
	AllowRoot                bool

	Registry   *jobs.Registry
	GoHandlers []string
	Log        *slog.Logger
}

// UsesPHP is false for a worker that has only a database.
func (o Options) UsesPHP() bool {
	return o.DSN == "" || o.Path != ""
}

// ForSite returns the options for one site of a network.
func (o Options) ForSite(which network.ListedSite) Options {
	o.URL, o.Log = which.URL(), o.Log.With("site", which.Address)
	return o
}

// Site is the way to a site's PHP and database. It must be closed, even if it has failed to open.
type Site struct {
	Options
	// Pool is nil unless the site is booted.
	Pool *bridge.Site
	// Info holds only defaults unless HasWordPress is set.
	Info         site.Info
	HasWordPress bool
	DB           *database.DB
	// Store and Limiter are set by OpenStore.
	Store   *queue.Store
	Limiter *admission.Limits
	// opensNetwork reports that its connections are for all sites of the network.
	opensNetwork bool
	failedToBoot bool
}

// DefaultProcessAge is when PHP's parent process is replaced.
const DefaultProcessAge = 10 * time.Minute

// OneProcess is the pool of a command that runs no jobs.
func OneProcess() bridge.Options {
	return bridge.Options{Most: 1, MaxAge: DefaultProcessAge}
}

// NewSite connects to nothing yet.
func NewSite(opts Options) *Site {
	return &Site{Options: opts, Info: site.Info{Constants: site.DefaultConstants()}}
}

// Open boots the site, if there is one, and connects to its database.
func (s *Site) Open(ctx context.Context) error {
	return s.openWith(ctx, OneProcess())
}

func (s *Site) openWith(ctx context.Context, php bridge.Options) error {
	if s.UsesPHP() {
		if err := s.Boot(ctx, php); err != nil {
			return err
		}
	}
	return s.OpenDatabase(ctx)
}

// locate completes php with where the site is.
func (s *Site) locate(php bridge.Options) (_ bridge.Options, err error) {
	if s.Path != "" {
		php.Path, err = site.Locate(s.Path)
	} else {
		php.Path, err = site.LocateUpward()
	}
	return s.addressed(php), err
}

func (s *Site) addressed(php bridge.Options) bridge.Options {
	php.PHP, php.URL, php.Log, php.Usage = s.PHPBinary, s.URL, s.Log, s.usage
	return php
}

// Boot takes the size and the lifetimes of the PHP pool from php. Only a worker that keeps processes waits out a maintenance.
func (s *Site) Boot(ctx context.Context, php bridge.Options) error {
	php, err := s.locate(php)
	if err != nil {
		return err
	}
	if php.Least > 0 && site.InMaintenance(php.Path) {
		s.Log.Info("the site is in maintenance; waiting for that to end")
		timing.Until(ctx, 200*time.Millisecond, func() bool { return !site.InMaintenance(php.Path) })
	}
	return s.bootBy(ctx, bridge.Start, php)
}

// bootBy takes what opens the site in a pool: one of its own, or a network's.
func (s *Site) bootBy(ctx context.Context, open func(context.Context, bridge.Options) (*bridge.Site, error), php bridge.Options) (err error) {
	began := time.Now()
	if s.Pool, err = open(ctx, php); err != nil {
		return err
	}
	s.Info, s.HasWordPress = *s.Pool.Info(), true
	s.Log.Debug("booted the site", "path", php.Path, "wordpress", s.Info.WordPressVersion, "plugin", s.Info.PluginVersion, "took", time.Since(began))
	return nil
}

func (s *Site) usage(ctx context.Context, query rows.UsageQuery) (rows.Usage, error) {
	if s.Limiter == nil {
		return rows.Usage{}, errors.New("this command does not read rate limits")
	}
	return s.Limiter.Usage(ctx, query)
}

// OpenDatabase lets the options overrule the site, but not part it from the tables that its plugin uses.
func (s *Site) OpenDatabase(ctx context.Context) (err error) {
	info := s.Info
	config := database.Config{DSN: s.DSN, CAFile: s.CAFile, TablePrefix: cmp.Or(s.TablePrefix, info.TablePrefix), Tables: map[string]string{}}
	if config.ManySites = s.opensNetwork; s.HasWordPress {
		config.Site = &info.Database
	}
	for short, name := range info.Tables {
		config.Tables[short] = config.TablePrefix + strings.TrimPrefix(name, info.TablePrefix)
	}
	maps.Copy(config.Tables, s.TableNames)
	if info.PluginVersion != "" && !maps.Equal(config.Tables, info.Tables) {
		return advice.With(fmt.Errorf("the site's plugin keeps its jobs in %s", info.Tables["jobs"]),
			"leave out --table-prefix and --table-names, and pick a network's site with --url")
	}
	if err := schema.CheckShortNames(config.Tables); err != nil {
		return err
	}
	s.DB, err = database.Open(ctx, config)
	return err
}

// CheckTables checks the plugin's, and creates none.
func (s *Site) CheckTables(ctx context.Context) error {
	return schema.Check(ctx, s.DB)
}

// OpenStore also creates the worker's own tables.
func (s *Site) OpenStore(ctx context.Context, queues []string) (err error) {
	if s.Store, err = queue.NewStore(ctx, s.DB, queues); err != nil {
		return err
	}
	s.Limiter = admission.NewLimits(s.DB)
	return nil
}

// Close ends the site's PHP processes and its connections.
func (s *Site) Close() {
	if s.Pool != nil {
		s.Pool.Close()
	}
	if s.DB != nil {
		_ = s.DB.Close()
	}
}

// RunsAsRoot reports that the site's PHP does, and that nobody has allowed it.
func (s *Site) RunsAsRoot() bool {
	return s.Pool != nil && os.Geteuid() == 0 && !s.AllowRoot
}

// CheckIs makes sure that a site's address has led to that site, and not to another one's tables.
func (s *Site) CheckIs(which network.ListedSite) error {
	if booted := s.Info.Network; booted == nil || booted.SiteID != which.ID {
		return advice.With(fmt.Errorf("its address leads to another site than number %d", which.ID),
			"check sunrise.php, and that no two sites have that address")
	}
	return nil
}

// ConnectionBudget is that of a worker with this site alone.
func (s *Site) ConnectionBudget(slots int) *connections.Budget {
	budget := &connections.Budget{
		Demand: connections.Demand{Slots: slots, Idle: connections.IdleProcesses},
		DB:     s.DB, Log: s.Log,
		Workers: func(ctx context.Context) ([]fleet.Member, error) { return fleet.Live(ctx, s.DB) },
	}
	switch {
	case !s.UsesPHP():
	case s.Pool == nil:
		budget.PerProcess = connections.PerPage // the site did not boot, and may well have the plugin
	case s.Info.PluginVersion != "" || s.Info.PluginInactive:
		budget.PHP, budget.PerProcess = s.Pool.Pool, connections.PerPage
	default:
		budget.PHP, budget.PerProcess = s.Pool.Pool, 1
	}
	return budget
}
