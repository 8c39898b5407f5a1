package daemon

import (
	"context"
	"fmt"
	"sync"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// servedSite is a site whose sources are in the worker.
type servedSite struct {
	*Site
	address string
	sources []engine.Source
	// fleet is shared by the sources.
	fleet *fleet.Membership
	// hooks and queue are among the sources. queue is nil on a site whose jobs are not worked.
	hooks         []*hooks.Source
	queue         *queue.Source
	stopRetention context.CancelFunc
	retention     sync.WaitGroup
}

// prepare opens a site's tables for work. Events and actions need nothing of Queuety's.
func (r *run) prepare(ctx context.Context, s *Site) (err error) {
	hasJobs := !s.Info.PluginInactive || (r.Mode == queue.Forever && !r.Network)
	if hasJobs && r.any() {
		hasJobs, err = schema.HasQueuety(ctx, s.DB)
	}
	switch {
	case err != nil:
		return err
	case hasJobs:
		return r.prepareJobs(ctx, s)
	case !r.any():
		return nil
	case !r.Network && s.Info.PluginInactive:
		s.Log.Info("the Queuety plugin is not active, so only events and actions run")
	}
	return schema.Migrate(ctx, s.DB, schema.OfHooks)
}

// prepareJobs gives only the first site the notices.
func (r *run) prepareJobs(ctx context.Context, s *Site) error {
	if s.Info.Unsupported != "" {
		return fmt.Errorf("the plugin's release %s is not supported, because its rate limits cannot be read (%s); upgrade queuety-worker",
			s.Info.PluginVersion, s.Info.Unsupported)
	}
	if err := s.OpenStore(ctx, r.Queues); err != nil {
		return err
	}
	if err := schema.CheckGrants(ctx, s.DB); err != nil {
		return err
	}
	if r.keepCompanion(ctx, s.Pool); r.noticed.Swap(true) {
		return nil
	}
	return s.giveNotices(ctx, r.Queues)
}

// serve builds a site's sources and starts its retention. A single site has no address. It must be released.
func (r *run) serve(ctx context.Context, s *Site, address string, schedulers Schedulers) *servedSite {
	metrics := r.metrics
	if metrics != nil && r.Network {
		metrics = metrics.ForSite(address)
	}
	served := &servedSite{Site: s, address: address, fleet: s.newMembership(r.Slots, r.Queues, !r.Network && r.Schedulers == Schedulers{})}
	r.addSchedulers(served, schedulers, metrics)
	ctx, served.stopRetention = context.WithCancel(ctx)
	if s.Store != nil {
		served.queue = r.queueSource(served, metrics)
		served.sources = append(served.sources, served.queue)
		if r.Retention > 0 {
			served.retention.Go(func() { s.retain(ctx, r.Retention) })
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.served[served] = true; served.queue != nil && r.Mode != queue.Forever {
		r.lastQueues[address] = served.queue
	}
	return served
}

// release is for a site whose sources have stopped. A single site stays open, since it is the root.
func (r *run) release(served *servedSite) {
	served.stopRetention()
	served.fleet.Leave(context.Background())
	if served.retention.Wait(); r.Network {
		served.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, source := range served.hooks {
		totals, waiting := source.Summary()
		r.runs[source.Kind()] = r.runs[source.Kind()].Plus(totals)
		if r.Mode != queue.Forever {
			r.waitingHooks[HookScope{served.address, source.Kind()}] = waiting
		}
	}
	if delete(r.served, served); served.queue != nil {
		attempts, _ := served.queue.Totals()
		r.attempts += attempts
		r.errors += served.queue.Vitals().Errors
	}
}

func (r *run) queueSource(s *servedSite, metrics *monitor.Metrics) *queue.Source {
	config := s.queueConfig()
	config.Fleet, config.Mode, config.Slots = s.fleet, r.Mode, r.Slots
	if !r.Network {
		config.Started = r.Started
	}
	if metrics != nil {
		config.Ended = metrics.Ended
	} else if r.Mode == queue.Flush && !r.Network {
		config.Ended = r.Progress(s.Store)
	}
	return queue.New(config)
}

func (s *Site) newMembership(slots int, queues []string, onlyQueue bool) *fleet.Membership {
	abilities := fleet.Abilities{PHP: s.Pool != nil, GoHandlers: s.GoHandlers, OnlyQueue: onlyQueue}
	return fleet.NewMembership(s.DB, fleet.ThisWorker(slots, queues), abilities)
}

// queueConfig has the parts that come from the site and the program.
func (s *Site) queueConfig() queue.Config {
	config := queue.Config{Store: s.Store, Info: s.Info, Go: s.GoRunner(), GoHandlers: s.GoHandlers, Log: s.Log}
	if s.Pool != nil {
		config.PHP = s.Pool
	}
	return config
}

// giveNotices tells the operator, before any job runs, what about this set-up may surprise them.
func (s *Site) giveNotices(ctx context.Context, queues []string) error {
	clock, err := admin.ReadClock(ctx, s.DB)
	if err != nil {
		return err
	}
	hasPHP := s.Pool != nil
	worksDefault := rows.HasQueue(queues, "default")

	if !hasPHP && len(s.GoHandlers) == 0 {
		s.Log.Warn("this worker can run no job: it has no Go handlers, and without --path no PHP")
	}
	if s.Info.PluginInactive {
		s.Log.Warn("the Queuety plugin is installed but not active, so PHP jobs wait; run `wp plugin activate queuety`")
	} else if hasPHP && s.Info.PluginVersion == "" {
		s.Log.Info("the Queuety plugin is not installed, so PHP handlers are plain classes with handle(array) and config()")
	}
	if s.RunsAsRoot() {
		s.Log.Warn("the site's PHP runs as root; run the worker as the web server's user, or give --allow-root")
	}
	if s.Info.KeepsCache {
		s.Log.Warn("the object cache cannot empty its memory (flush_runtime), so every PHP job needs a new process; update its drop-in")
	}
	if clock.Offset != 0 {
		s.Log.Warn("the database's clock is not UTC; this worker copes, but the plugin's own workers and its WP-Cron fallback misread their times",
			"offset_minutes", clock.Offset.Minutes())
	}
	if len(s.GoHandlers) > 0 && worksDefault && (s.Info.CronFallback || !hasPHP) {
		s.Log.Warn("the plugin's WP-Cron fallback and its own workers take jobs from the queue default, and fail those of Go handlers; " +
			"dispatch Go jobs to a queue of their own, or unhook queuety_cron_process")
	}
	return nil
}
