package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/connections"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// Work says what a worker is to do.
type Work struct {
	Options
	Schedulers
	Alerts
	// Network has all sites of the network served.
	Network bool
	Mode    queue.Mode
	Queues  []string
	Slots   int
	// Pool has the size and the lifetimes of the PHP pool.
	Pool bridge.Options
	// Retention is zero if nothing is to be deleted.
	Retention time.Duration

	// Abort stops the running jobs, DrainTime after the stop began at the latest, and Cut the running events and actions.
	// Each of Reloads has PHP's code read again.
	Abort, Cut <-chan struct{}
	DrainTime  time.Duration
	Reloads    <-chan os.Signal

	// Server is nil unless the worker is monitored. Run closes it, before the connections that its pages use.
	Server       *monitor.Server
	DroppedLines func() int64
	// Started, if set, is called when the work begins.
	Started func()
	// Progress is asked, at the start of a single site's flush, whom to tell of each attempt. It may return nil.
	Progress func(*queue.Store) func(int, *rows.Entry)
}

// run is one call of [Run].
type run struct {
	Work
	// root is the single site, or has the connections that the sites of a network share.
	root *Site
	// php is shared by all sites, and nil in a Go-only worker.
	php    *bridge.Pool
	budget *connections.Budget
	engine *engine.Worker
	// sites is nil for a single site, and metrics unless the worker is monitored.
	sites   *network.Network
	metrics *monitor.Metrics
	noticed atomic.Bool

	companion companionKeeper

	mu sync.Mutex
	// served are the sites that are yet to be closed.
	served map[*servedSite]bool
	// attempts and errors are those of the sites that have been.
	attempts, errors int64
	// lastQueues has each site's by its address, unless the worker runs forever.
	lastQueues map[string]*queue.Source
	// runs and waitingHooks are those of [Summary].
	runs         map[history.Kind]hooks.Totals
	waitingHooks map[HookScope][]hooks.Waiting
}

// Run works until ctx ends or the mode is done. The summary is nil if the work did not end in order.
func Run(ctx context.Context, work Work) (*Summary, error) {
	work.Pool.Abort, work.Pool.Cut = work.Abort, work.Cut
	summary, err := runOnce(ctx, work)
	if errors.Is(err, errHasQueuety) {
		return runOnce(ctx, work)
	}
	return summary, err
}

// errHasQueuety ends a run that began on a site without the plugin's tables, so that the next works its jobs too.
var errHasQueuety = errors.New("the site now has Queuety")

func runOnce(ctx context.Context, work Work) (_ *Summary, err error) {
	r := &run{
		Work: work, root: NewSite(work.Options), served: map[*servedSite]bool{}, lastQueues: map[string]*queue.Source{},
		runs: map[history.Kind]hooks.Totals{}, waitingHooks: map[HookScope][]hooks.Waiting{},
	}
	defer func() { r.close(err) }()
	open := r.openSingle
	if r.Network {
		open = r.openNetwork
	}
	if err := open(ctx); err != nil {
		r.alertOfStart(ctx, err)
		return nil, unlessStopped(ctx, err)
	}
	err = r.runEngine(ctx)
	for served := range maps.Clone(r.served) {
		r.release(served)
	}
	if unlessStopped(ctx, err) != nil {
		return nil, err
	}
	summary, err := r.sumUp(ctx)
	return summary, unlessStopped(ctx, err)
}

// openSingle serves one site for as long as the worker runs, where a network's come and go.
func (r *run) openSingle(ctx context.Context) error {
	if err := r.root.openWith(ctx, r.Pool); err != nil {
		return err
	}
	if err := r.prepare(ctx, r.root); err != nil {
		return err
	}
	if err := r.startBudget(ctx, r.root.ConnectionBudget(r.Slots)); err != nil {
		return err
	}
	r.measureSingle(ctx)
	served := r.serve(ctx, r.root, "", r.Schedulers)
	r.engine = engine.New(r.Slots, served.sources...)
	r.watchVitals(func() monitor.Vitals {
		if served.queue == nil {
			return monitor.Vitals{Vitals: queue.Vitals{ReachesDatabase: served.fleet.ReachesDatabase()}}
		}
		return monitor.Vitals{Vitals: served.queue.Vitals()}
	})
	if served.queue == nil && r.Started != nil {
		r.Started()
	}
	return nil
}

func (r *run) startBudget(ctx context.Context, budget *connections.Budget) error {
	r.budget, r.php = budget, budget.PHP
	mostSlots, err := budget.Start(ctx)
	if len(r.GoHandlers) == 0 {
		r.Slots = mostSlots // Go handlers need no connection, and would keep theirs
	}
	return err
}

func (r *run) runEngine(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() {
		r.Log.Info("stopping once the running jobs are done; a second signal stops them now", "jobs_get", r.DrainTime)
	})()
	var helpers sync.WaitGroup
	defer helpers.Wait()
	working, stopHelpers := context.WithCancel(ctx)
	defer stopHelpers()
	r.limitPHP(r.budget.PHPSlots())
	helpers.Go(func() { r.budget.Follow(working, r.limitPHP) })
	helpers.Go(func() { r.followReloads(working) })
	helpers.Go(func() { timing.Every(working, companionInterval, func() { r.keepCompanion(working, nil) }) })
	r.startAlerts(working, &helpers)
	draining, hasDrained := context.WithCancel(context.WithoutCancel(ctx))
	defer hasDrained()
	helpers.Go(func() {
		// Most stops are over at once, and a statement that is cut short costs its connection.
		if <-working.Done(); timing.Sleep(draining, 250*time.Millisecond) {
			r.sayStopping(draining)
		}
	})
	claiming, stopClaiming := context.WithCancelCause(ctx)
	defer stopClaiming(nil)
	if !r.Network && r.root.Store == nil && r.Mode == queue.Forever {
		helpers.Go(func() {
			if r.awaitQueuety(working); working.Err() == nil {
				r.Log.Info("the site now has Queuety's tables, so its jobs run too")
				stopClaiming(errHasQueuety)
			}
		})
	}
	err := r.engine.Run(claiming, r.Abort)
	if err == nil && ctx.Err() == nil {
		return context.Cause(claiming)
	}
	return err
}

// sayStopping tells the fleet that no job is to count on this worker.
func (r *run) sayStopping(ctx context.Context) {
	r.mu.Lock()
	all := maps.Clone(r.served)
	r.mu.Unlock()
	for served := range all {
		if ctx.Err() == nil {
			_ = served.fleet.Advertise(ctx, func(now *fleet.Abilities) { now.IsStopping = true }) // it is only shown to people
		}
	}
}

func (r *run) limitPHP(slots, extra int) {
	if r.engine.LimitPHP(slots); r.any() {
		r.engine.AllowExtra(extra) // a worker that has only jobs keeps to its number
	}
}

func (r *run) followReloads(ctx context.Context) {
	for r.php != nil {
		select {
		case <-r.Reloads:
		case <-ctx.Done():
			return
		}
		r.Log.Info("reloading PHP")
		if r.php.Reload(); r.Network {
			r.sites.Reload()
		}
	}
}

// awaitQueuety returns once the site has the plugin's tables and nothing is running, or ctx has ended.
func (r *run) awaitQueuety(ctx context.Context) {
	timing.Until(ctx, time.Second, func() bool {
		has, _ := schema.HasQueuety(ctx, r.root.DB) // the sources report an outage
		return has
	})
	timing.Until(ctx, 10*time.Millisecond, func() bool {
		busy, _ := r.engine.Slots()
		return busy == 0
	})
}

func (r *run) close(err error) {
	if r.Server != nil && !errors.Is(err, errHasQueuety) {
		r.Server.Close()
	}
	if r.Network && r.php != nil {
		r.php.Close()
	}
	r.root.Close()
}

// unlessStopped drops the error of a start-up that a signal cut short.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// Recover retries or buries the jobs of workers that have died, and counts them.
func (s *Site) Recover(ctx context.Context) (int64, error) {
	config := s.queueConfig()
	config.Fleet, config.Mode, config.Slots = s.newMembership(1, nil, true), queue.Recover, 1
	defer config.Fleet.Leave(ctx)
	source := queue.New(config)
	err := engine.New(config.Slots, source).Run(ctx, nil)
	_, recovered := source.Totals()
	return recovered, err
}

// Summary is what a run has done, and what it has left.
type Summary struct {
	Attempts int64
	// Waiting has the due jobs that could not run, by the address of their site. A single site has none.
	Waiting map[string][]queue.Waiting
	// Runs counts the events and actions, and WaitingHooks has those that were due and could not run.
	Runs         map[history.Kind]hooks.Totals
	WaitingHooks map[HookScope][]hooks.Waiting
	// Failed are the addresses of the sites that a network's flush could not serve.
	Failed []string
}

// HookScope is the events or the actions of the site at an address.
type HookScope struct {
	Address string
	Kind    history.Kind
}

func (r *run) sumUp(ctx context.Context) (*Summary, error) {
	summary := &Summary{Attempts: r.attempts, Waiting: map[string][]queue.Waiting{}, Runs: r.runs, WaitingHooks: r.waitingHooks}
	if r.Mode == queue.Forever || (r.Mode == queue.Once && r.attempts > 0) {
		return summary, nil
	}
	if r.Network {
		for _, s := range r.sites.Sites() {
			if s.Err != nil {
				summary.Failed = append(summary.Failed, s.Address)
				delete(r.lastQueues, s.Address)
			}
		}
	}
	for address, source := range r.lastQueues {
		var err error
		if summary.Waiting[address], err = source.Waiting(ctx); err != nil && r.Network {
			return summary, fmt.Errorf("%s: %w", address, err)
		} else if err != nil {
			return summary, err
		}
	}
	return summary, nil
}
