package daemon

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/dashboard"
	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// measureSingle sets up the metrics of a monitored worker. It counts as draining once ctx ends.
func (r *run) measureSingle(ctx context.Context) {
	if r.Server == nil {
		return
	}
	// A limiter of its own, since handlers would wait for the lock of a shared one.
	limits := admission.NewLimits(r.root.DB)
	var sources monitor.Sources
	if r.root.Pool != nil {
		sources.PHP = r.root.Pool.Vitals
	}
	if r.root.Store == nil {
		r.measure(ctx, sources, http.NotFoundHandler())
		return
	}
	sources.Database = *gauges(r.root.Store, limits, r.Log)
	r.measure(ctx, sources, dashboard.New(r.root.Store, limits))
}

func (r *run) measure(ctx context.Context, sources monitor.Sources, board http.Handler) {
	sources.Queues, sources.Stopping, sources.DroppedLines = r.Queues, ctx.Done(), r.DroppedLines
	r.metrics = monitor.NewMetrics(sources)
	r.Server.Publish(monitor.Pages{Ready: r.metrics.Ready, Metrics: r.metrics.Handler(), Dashboard: board})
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
		if s.Store != nil {
			one.Database = gauges(s.Store, admission.NewLimits(s.Store.DB), r.Log.With("site", s.Address))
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

func gauges(store *queue.Store, limits *admission.Limits, log *slog.Logger) *monitor.Database {
	return &monitor.Database{
		Queues: func(ctx context.Context) ([]admin.QueueGauges, error) {
			return admin.MeasureQueues(ctx, store.DB, store.Queues(), admin.MostCounted)
		},
		Limits: func(ctx context.Context) ([]rows.Usage, error) { return limits.All(ctx, nil) },
		Quotas: func(ctx context.Context) ([]admission.QuotaUsage, error) { return limits.Quotas(ctx, nil) },
		Log:    log,
	}
}
