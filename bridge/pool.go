// Package bridge runs a site's PHP as PHP-FPM does. Each process is one request: it is forked from a parent that holds
// the OPcache and no site, boots the site, works, does its shutdown work and ends.
package bridge

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/timing"
	"github.com/queuety-worker/queuety-worker/internal/watch"
)

// Pool is the PHP processes of a worker, for one site or all of a network's.
type Pool struct {
	opts     Options
	code     *watch.Code
	launcher *launcher
	logged   timing.Throttle

	mu        sync.Mutex
	processes []*process
	waiters   []*waiter
	// review has the processes arranged again while any is idle or awaited.
	review *time.Timer
	// reloadedAt ends the processes that began before it.
	reloadedAt time.Time
	// recycled and lost count the processes that have ended.
	recycled, lost int64
}

// NewPool starts no process yet. It must be closed, after its sites.
func NewPool(opts Options) *Pool {
	p := &Pool{opts: opts, code: watch.New(opts.Path)}
	p.launcher = &launcher{opts: opts, code: p.code}
	p.review = time.AfterFunc(time.Hour, func() { p.change(func() {}) })
	return p
}

// Close ends the parent.
func (p *Pool) Close() {
	p.review.Stop()
	p.launcher.close()
}

// change makes one under the lock, and acts on it.
func (p *Pool) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	p.arrange()
}

// SetMost changes how many processes may run at once. Those beyond it end as soon as they have no job.
func (p *Pool) SetMost(most int) {
	p.change(func() { p.opts.Most = most })
}

// Connected counts the processes, all of which may hold database connections.
func (p *Pool) Connected() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.processes)
}

// Reload replaces the parent, and every process as soon as it has no job.
func (p *Pool) Reload() {
	p.launcher.replace(nil)
	p.change(func() { p.reloadedAt = time.Now() })
}

// InMaintenance implements attempt.Site.
func (p *Pool) InMaintenance() bool {
	now := site.InMaintenance(p.opts.Path)
	if now && p.logged.Allows("maintenance", timing.Forever) {
		p.opts.Log.Info("the site is in maintenance; no job is claimed until that ends")
	} else if !now && p.logged.Forget("maintenance") {
		p.opts.Log.Info("the maintenance is over")
	}
	return now
}

// Vitals returns the pool's state for monitoring.
func (p *Pool) Vitals() Vitals {
	vitals := Vitals{InMaintenance: p.InMaintenance()}
	p.mu.Lock()
	defer p.mu.Unlock()
	vitals.Recycled, vitals.Lost = p.recycled, p.lost
	vitals.Processes = p.count(func(proc *process) bool { return proc.state == idle || proc.state == busy })
	return vitals
}

func (p *Pool) count(matches func(*process) bool) (n int) {
	for _, proc := range p.processes {
		if matches(proc) {
			n++
		}
	}
	return n
}

// start boots a process, which then serves the first waiter that it suits.
func (p *Pool) start(want purpose) *process {
	s := want.site
	proc := &process{opts: s.opts, code: p.code, exited: make(chan struct{})}
	proc.site, proc.forCron, proc.began = s, want.forCron, time.Now()
	p.processes = append(p.processes, proc)
	s.helpers.Go(func() {
		err := s.boot(proc, want.since)
		p.change(func() {
			if proc.state, proc.idleAt, proc.bootTime = idle, time.Now(), time.Since(want.askedAt); err == nil {
				return
			}
			p.remove(proc)
			// Each would only wait to hear the same.
			p.waiters = slices.DeleteFunc(p.waiters, func(w *waiter) bool {
				fails := w.site == s && w.forCron == want.forCron && !w.since.After(proc.began)
				if fails {
					w.served <- handout{err: err}
				}
				return fails
			})
		})
	})
	return proc
}

// end has an idle process do its shutdown work. It keeps its place until then, since it keeps its connections.
func (p *Pool) end(proc *process) {
	proc.state = ending
	proc.site.helpers.Go(func() {
		failure := proc.stop()
		if proc.isLost {
			p.launcher.replace(proc.parent) // it may have left the OPcache half written, or with files that we have not heard of
		} else if proc.cacheIsFull {
			p.launcher.wearOut()
		}
		p.change(func() {
			if p.remove(proc); proc.spent || proc.isLost {
				p.lost++
			} else {
				p.recycled++
			}
		})
		proc.site.settle(proc, failure)
	})
}

func (p *Pool) remove(proc *process) {
	p.processes = slices.DeleteFunc(p.processes, func(other *process) bool { return other == proc })
}

// Vitals are the state of a pool of PHP processes.
type Vitals struct {
	Processes int
	// Recycled counts the processes that were replaced as planned, and Lost the others.
	Recycled, Lost            int64
	CannotBoot, InMaintenance bool
}

// Options set up a pool of PHP processes.
type Options struct {
	PHP  string
	Path string
	URL  string
	// SettingsOnly ends the boot before any plugin is loaded. It is set by ReadSettings.
	SettingsOnly bool
	// MayBeInactive lets a site boot whose plugin is installed but not active. Its jobs then wait.
	MayBeInactive bool
	// Most is the most processes that run at once, and Least how many of those that handlers keep stay while there is no work.
	Most  int
	Least int
	// Fork makes processes by forking one that holds an OPcache, where PHP can.
	Fork bool
	// Isolate gives each job a process of its own, unless its handler says otherwise.
	Isolate bool
	// MaxAge bounds the life of that parent, and of the processes that handlers keep.
	MaxAge time.Duration
	// Abort, when closed, cuts short the wait for the shutdown work of jobs. Cut does so for events and actions, and stops those that are running.
	Abort, Cut <-chan struct{}
	// Usage answers a running job's questions to the plugin's rate limiter.
	Usage func(context.Context, rows.UsageQuery) (rows.Usage, error)
	Log   *slog.Logger
}
