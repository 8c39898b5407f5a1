package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/worker"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// networkWork is a run of work or flush with --network.
type networkWork struct {
	*program
	flags    *cli.Context
	settings workSettings
	// root has the connections that all sites share, as they share php.
	root      *connection
	php       *bridge.Pool
	rationing *rationing
	// metrics is nil unless the worker is monitored.
	metrics  *monitor.Metrics
	noticed  atomic.Bool
	attempts atomic.Int64

	mu sync.Mutex
	// booted are the sites that are yet to be closed, each with its queue if it has one.
	booted map[*network.Booted]*queue.Source
	// pastErrors are those of the queues that have gone, and flushed has the last queue of each site in a flush.
	pastErrors int64
	flushed    map[string]*queue.Source
}

func (p *program) workNetwork(c *cli.Context, settings workSettings, signals *signals, server *monitor.Server) error {
	ctx := signals.ctx
	root, err := connectToNetwork(c)
	if err != nil {
		return err
	}
	defer root.close()
	if err := root.findSite(c, &settings.php); err != nil {
		return err
	}
	db := wpdb.NewNetwork(root.db, *root.info.Network, settings.queues)
	w := &networkWork{
		program: p, flags: c, settings: settings, root: root, php: bridge.NewPool(settings.php),
		booted: map[*network.Booted]*queue.Source{}, flushed: map[string]*queue.Source{},
	}
	defer w.php.Close()
	w.rationing = root.newNetworkRationing(settings.slots, db, w.php)
	mostSlots, err := w.rationing.start(ctx)
	if err != nil {
		return err
	}
	if len(p.goHandlers) == 0 {
		w.settings.slots = mostSlots
	}

	var engine *worker.Worker
	sites := network.New(network.Config{
		DB: db, Boot: w.boot, Join: func(sources ...worker.Source) (*worker.Set, error) { return engine.Join(sources...) },
		InMaintenance: w.php.InMaintenance, GoHandlers: p.goHandlers, Slots: w.settings.slots, Flush: settings.mode == queue.Flush, Log: root.log,
	})
	engine = worker.New(w.settings.slots, sites)
	signals.onHangUp(func() {
		root.log.Info("reloading PHP")
		w.php.Reload()
		sites.Reload()
	})
	if server != nil {
		w.publish(ctx, server, sites, engine)
		defer server.Close() // before the connections that its pages use
	}
	if !sites.Flush {
		root.say("Starting worker on queue: %s (all sites of the network)", strings.Join(settings.queues, ","))
	}
	err = runEngine(ctx, engine, signals, w.rationing, settings)
	for booted := range maps.Clone(w.booted) {
		booted.Close()
	}
	if err != nil {
		return err
	}
	return w.sumUp(ctx, sites)
}

// boot is that of network.Config.
func (w *networkWork) boot(ctx context.Context, which rows.NetworkSite, known *site.Info) (*network.Booted, error) {
	conn := &connection{console: w.root.about(which.Address), hasSite: true}
	php := w.settings.php
	php.URL, php.Log, php.Usage = which.URL(), conn.log, conn.usage
	php.MayBeInactive = true
	pool, err := w.php.Open(ctx, php)
	if err != nil {
		return nil, err
	}
	conn.pool, conn.info = pool, *pool.Info()
	booted := &network.Booted{Close: conn.close}
	settings, err := w.ask(ctx, conn, which, &booted.Known, known == nil)
	if err != nil {
		conn.close()
		return nil, err
	}
	if known == nil {
		if conn.store != nil && conn.info.HasBurialListener {
			_ = conn.store.NoteBurialListener(ctx, true) // for burials while it is idle; its source tries again, and reports
		}
		return booted, nil
	}

	var metrics *monitor.Metrics
	if w.metrics != nil {
		metrics = w.metrics.ForSite(which.Address)
	}
	booted.Sources = conn.schedulerSources(settings, metrics)
	var source *queue.Source
	var retaining sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	if conn.store != nil {
		source = w.queueSource(conn, metrics)
		booted.Sources = append(booted.Sources, source)
		retaining.Go(func() { conn.retain(ctx, settings.retention) })
	}
	booted.Close = func() {
		stop()
		retaining.Wait()
		conn.close()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.pastErrors += errorsOf(source)
		delete(w.booted, booted)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.booted[booted] = source; source != nil && settings.mode == queue.Flush {
		w.flushed[which.Address] = source
	}
	return booted, nil
}

func errorsOf(source *queue.Source) int64 {
	if source == nil {
		return 0
	}
	return source.Vitals().Errors
}

// ask fills in what is known of a site that has just booted, opens its tables if the plugin is active, and returns its settings.
func (w *networkWork) ask(ctx context.Context, conn *connection, which rows.NetworkSite, known *network.Known, warns bool) (workSettings, error) {
	if err := conn.checkIsSite(which); err != nil {
		return w.settings, err
	}
	if conn.info.Database != w.root.info.Database {
		return w.settings, errors.New("it has another database, or another login, than the network's main site; give it a worker of its own with --url")
	}
	known.Info, conn.db = conn.info, w.root.db.ForSite(conn.info.TablePrefix, conn.info.Tables)
	// This comes first, while the boot's process is still there.
	settings, err := conn.watchSchedulers(ctx, w.settings, known, warns)
	if err != nil || conn.info.PluginInactive {
		return settings, err
	}
	if err := conn.prepareToWork(ctx, settings.queues); err != nil {
		return settings, err
	}
	known.Store = conn.store
	known.Lookout.AddQueue(conn.store, conn.info, settings.mode == queue.Forever)
	if !w.noticed.Swap(true) {
		err = w.giveNotices(ctx, w.flags, conn, settings.queues)
	}
	return settings, err
}

func (w *networkWork) queueSource(conn *connection, metrics *monitor.Metrics) *queue.Source {
	config := w.queueConfig(conn)
	config.Mode, config.Slots, config.PHPSlots, config.SharesWorker = w.settings.mode, w.settings.slots, &w.rationing.phpSlots, true
	config.Ended = func(queue int, ending *rows.Entry) {
		if w.attempts.Add(1); metrics != nil {
			metrics.Ended(queue, ending)
		}
	}
	return queue.New(config)
}

// sumUp fails a flush that could not drain every site.
func (w *networkWork) sumUp(ctx context.Context, sites *network.Network) error {
	if !sites.Flush {
		w.root.succeed("Worker stopped.")
		return nil
	}
	var failed []string
	for _, s := range sites.Sites() {
		if s.Err != nil {
			failed = append(failed, s.Address)
		}
	}
	if len(failed) == 0 {
		w.root.succeed("Flushed %d jobs.", w.attempts.Load())
	}
	for _, address := range slices.Sorted(maps.Keys(w.flushed)) {
		if slices.Contains(failed, address) {
			continue
		}
		left, err := w.flushed[address].Waiting(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", address, err)
		}
		for _, waiting := range left {
			w.root.say("%s: %s", address, describeWaiting(waiting))
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("flushed %d jobs, but %s; the log says why: %.400s",
			w.attempts.Load(), counted(len(failed), "site could not be served", "sites could not be served"), strings.Join(failed, ", "))
	}
	return nil
}
