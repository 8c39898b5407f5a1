package daemon

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/dashboard"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// measureSingle sets up the metrics of a monitored worker. It counts as draining once ctx ends.
func (r *run) measureSingle(ctx context.Context) {
	if !r.isWatched() {
		return
	}
	// A limiter of its own, since handlers would wait for the lock of a shared one.
	limits := admission.NewLimits(r.root.DB)
	sources := monitor.Sources{Database: *r.gauges(r.root.DB, r.root.Store, limits, r.Log)}
	site := dashboard.Site{DB: r.root.DB, Store: r.root.Store}
	if r.root.Pool != nil {
		sources.PHP, site.Owners = r.root.Pool.Vitals, r.root.OwnersOf
	}
	r.measure(ctx, sources, dashboard.New(site, limits))
}

func (r *run) measure(ctx context.Context, sources monitor.Sources, board http.Handler) {
	sources.Queues, sources.Stopping, sources.DroppedLines = r.Queues, ctx.Done(), r.DroppedLines
	r.metrics = monitor.NewMetrics(sources)
	if r.Server != nil {
		r.Server.Publish(monitor.Pages{Ready: r.metrics.Ready, Metrics: r.metrics.Handler(), Dashboard: board})
	}
}

// watchVitals adds the engine's slots to them.
func (r *run) watchVitals(read func() monitor.Vitals) {
	if r.metrics == nil {
		return
	}
	r.metrics.Watch(func() monitor.Vitals {
		vitals := read()
		vitals.BusySlots, vitals.Slots = r.engine.Slots()
		return vitals
	})
}

func (r *run) monitoredSites() (all []monitor.Site) {
	for _, s := range r.sites.Sites() {
		one := monitor.Site{Address: s.Address, IsFailing: s.Err != nil, Booted: s.State == network.Working}
		if s.DB != nil {
			one.Database = r.gauges(s.DB, s.Store, admission.NewLimits(s.DB), r.Log.With("site", s.Address))
		}
		all = append(all, one)
	}
	return all
}

func (r *run) networkVitals() (vitals monitor.Vitals) {
	vitals.ReachesDatabase, vitals.Errors = r.sites.Vitals()
	r.mu.Lock()
	defer r.mu.Unlock()
	vitals.Errors += r.errors
	for served := range r.served {
		if served.queue != nil {
			vitals.Errors += served.queue.Vitals().Errors
		}
	}
	return vitals
}

// gauges takes nil for the store of a site whose jobs are not worked.
func (r *run) gauges(db *database.DB, store *queue.Store, limits *admission.Limits, log *slog.Logger) *monitor.Database {
	all := &monitor.Database{
		Quotas: func(ctx context.Context) ([]admission.QuotaUsage, error) { return limits.Quotas(ctx, nil) },
		Hooks:  func(ctx context.Context) (*admin.Hooks, error) { return admin.ReadHooks(ctx, db) },
		Kinds:  r.Kinds(), Log: log,
	}
	if store != nil {
		all.Queues = func(ctx context.Context) ([]admin.QueueGauges, error) {
			return admin.MeasureQueues(ctx, db, store.Queues(), admin.MostCounted)
		}
		all.Limits = func(ctx context.Context) ([]rows.Usage, error) { return limits.All(ctx, nil) }
	}
	return all
}
