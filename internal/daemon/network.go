package daemon

import (
	"context"
	"errors"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/connections"
	"github.com/queuety-worker/queuety-worker/internal/dashboard"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// openNetwork leaves it to package network when each site is booted, served and let go.
func (r *run) openNetwork(ctx context.Context) error {
	err := r.root.OpenNetwork(ctx)
	if err != nil {
		return err
	}
	db := r.root.NetworkTables(r.Queues...)
	if r.Pool, err = r.root.locate(r.Pool); err != nil {
		return err
	}
	// Every site is taken to have the plugin, and the other workers of the whole network are the peers.
	if err := r.startBudget(ctx, &connections.Budget{
		Demand: connections.Demand{Slots: r.Slots, PerProcess: connections.PerPage, Idle: network.SpareSites},
		DB:     r.root.DB, PHP: bridge.NewPool(r.Pool), Workers: db.Workers, Log: r.Log,
	}); err != nil {
		return err
	}
	config := network.Config{
		DB: db, Boot: r.boot, Join: func(sources ...engine.Source) (*engine.Set, error) { return r.engine.Join(sources...) },
		InMaintenance: r.php.InMaintenance, GoHandlers: r.GoHandlers, Slots: r.Slots, Flush: r.Mode == queue.Flush, Log: r.Log,
	}
	if r.any() {
		config.ExtraSlots = engine.ExtraSlots
	}
	r.sites = network.New(config)
	r.engine = engine.New(r.Slots, r.sites)
	if r.isWatched() {
		r.measure(ctx, monitor.Sources{PHP: r.php.Vitals, Sites: r.monitoredSites}, dashboard.ForNetwork(dashboard.Network{
			DB: db.Base, Sites: r.sites.Sites, TablesOf: r.sites.TablesOf, Workers: db.Workers, InMaintenance: r.php.InMaintenance, Kinds: r.Kinds(),
		}))
	}
	if r.watchVitals(r.networkVitals); r.Started != nil {
		r.Started()
	}
	return nil
}

// boot is that of network.Config.
func (r *run) boot(ctx context.Context, which network.ListedSite, known *site.Info) (*network.Booted, error) {
	s := NewSite(r.ForSite(which))
	php := s.addressed(r.Pool)
	php.MayBeInactive = true
	if err := s.bootBy(ctx, r.php.Open, php); err != nil {
		return nil, err
	}
	booted := &network.Booted{Close: s.Close}
	schedulers, err := r.ask(ctx, s, which, &booted.Known, known == nil)
	if err != nil {
		s.Close()
		return nil, err
	}
	if known != nil {
		served := r.serve(ctx, s, which.Address, schedulers)
		booted.Sources, booted.Close = served.sources, func() { r.release(served) }
	} else if s.Store != nil && s.Info.HasBurialListener {
		_ = s.Store.NoteBurialListener(ctx, true) // for burials while it is idle; its source tries again, and reports
	}
	return booted, nil
}

// ask fills in what is known of a site that has just booted, opens its tables if the plugin is active, and returns its schedulers.
func (r *run) ask(ctx context.Context, s *Site, which network.ListedSite, known *network.Known, warns bool) (Schedulers, error) {
	if err := s.CheckIs(which); err != nil {
		return Schedulers{}, err
	}
	if s.Info.Database != r.root.Info.Database {
		return Schedulers{}, errors.New("it has another database, or another login, than the network's main site; give it a worker of its own with --url")
	}
	known.Info, s.DB = s.Info, r.root.DB.ForSite(s.Info.TablePrefix, s.Info.Tables)
	// This comes first, while the boot's process is still there.
	schedulers, err := s.watchSchedulers(ctx, r.Schedulers, r.Queues, known, warns)
	if err == nil {
		err = r.prepare(ctx, s)
	}
	if s.Store != nil || r.any() {
		known.DB = s.DB
	}
	if err != nil || s.Store == nil {
		return schedulers, err
	}
	known.Store = s.Store
	known.WorkQuery.AddQueue(s.Store, s.Info, r.Mode == queue.Forever)
	return schedulers, nil
}
