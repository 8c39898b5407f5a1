package app

import (
	"context"
	"log/slog"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/dashboard"
	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/worker"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func listenFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("listen", "serve the dashboard, /metrics, /healthz and /readyz at this `ADDRESS`, such as 127.0.0.1:9180"),
		textFlag("listen-token", "the `TOKEN` that the dashboard and /metrics ask for; required beyond loopback"),
		textFlag("listen-hosts", "the host `NAMES` by which they are reached, separated by commas (default: localhost and IP addresses)"),
	}
}

// listen returns nil without --listen.
func listen(ctx context.Context, c *cli.Context) (*monitor.Server, error) {
	if text(c, "listen") == "" {
		return nil, nil
	}
	config, err := monitor.NewConfig(text(c, "listen"), text(c, "listen-token"), list(c.String("listen-hosts")))
	if err != nil {
		return nil, err
	}
	out, err := openConsole(c)
	if err != nil {
		return nil, err
	}
	if text(c, "listen-hosts") != "" && text(c, "listen-token") == "" {
		out.log.Warn("with no token, whoever reaches the worker through a proxy can read payloads and retry jobs; set QUEUETY_WORKER_LISTEN_TOKEN")
	}
	server, err := monitor.Listen(ctx, config, out.log)
	if err == nil {
		out.say("Listening on %s", server.URL())
	}
	return server, err
}

// publish gives the server its pages, and returns the metrics that the worker is to feed. The worker drains when ctx ends.
func (conn *connection) publish(ctx context.Context, server *monitor.Server, queues []string) (*monitor.Metrics, error) {
	// A limiter of its own, since handlers would wait for the lock of a shared one.
	limits, err := limiter.New(ctx, conn.db)
	if err != nil {
		return nil, err
	}
	sources := monitor.Sources{Queues: queues, Stopping: ctx.Done(), Database: *gauges(conn.store, limits, conn.log), DroppedLines: droppedLines}
	if conn.pool != nil {
		sources.PHP = conn.pool.Vitals
	}
	metrics := monitor.NewMetrics(sources)
	server.Publish(monitor.Pages{Ready: metrics.Ready, Metrics: metrics.Handler(), Dashboard: dashboard.New(conn.store, limits)})
	return metrics, nil
}

// publish is that of a single site, for a network.
func (w *networkWork) publish(ctx context.Context, server *monitor.Server, sites *network.Network, engine *worker.Worker) {
	w.metrics = monitor.NewMetrics(monitor.Sources{
		Queues: w.settings.queues, Stopping: ctx.Done(), DroppedLines: droppedLines,
		PHP: w.php.Vitals,
		Sites: func() (all []monitor.Site) {
			for _, s := range sites.Sites() {
				one := monitor.Site{Address: s.Address, IsFailing: s.Err != nil, Booted: s.State == network.Working}
				if s.Store != nil {
					one.Database = gauges(s.Store, limiter.Over(s.Store), w.root.log.With("site", s.Address))
				}
				all = append(all, one)
			}
			return all
		},
	})
	w.metrics.Watch(func() (vitals monitor.Vitals) {
		vitals.BusySlots, vitals.Slots = engine.Slots()
		vitals.ReachesDatabase, vitals.Errors = sites.Vitals()
		w.mu.Lock()
		defer w.mu.Unlock()
		vitals.Errors += w.pastErrors
		for _, source := range w.booted {
			vitals.Errors += errorsOf(source)
		}
		return vitals
	})
	server.Publish(monitor.Pages{Ready: w.metrics.Ready, Metrics: w.metrics.Handler(), Dashboard: dashboard.ForNetwork(sites.Sites)})
}

func gauges(store *wpdb.Store, limits *limiter.Limiter, log *slog.Logger) *monitor.Database {
	return &monitor.Database{
		Queues: func(ctx context.Context) ([]rows.QueueGauges, error) {
			return store.QueueGauges(ctx, store.Queues(), rows.MostCounted)
		},
		Limits: func(ctx context.Context) ([]rows.Usage, error) { return limits.All(ctx, nil) },
		Quotas: func(ctx context.Context) ([]rows.QuotaUsage, error) { return limits.Quotas(ctx, nil) },
		Log:    log,
	}
}

func droppedLines() int64 {
	return stdout.dropped.Load() + stderr.dropped.Load()
}
