// Package bridge runs PHP handlers in a pool of PHP-CLI processes. Where it can, it boots WordPress once and forks
// processes that live like a request: each serves one handler for a moment, and then does its shutdown work.
package bridge

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/watch"
)

// Pool is the processes of one site. They are started as they are needed. It is of no use outside this module.
type Pool struct {
	opts     options.Bridge
	info     site.Info
	launcher *launcher
	// shared is nil unless other pools count against the same bound.
	shared *Shared
	// ctx ends with Close, and with it the boots under way.
	ctx     context.Context
	cancel  context.CancelFunc
	helpers sync.WaitGroup
	// endTurns has a place for each core.
	endTurns chan struct{}

	mu sync.Mutex
	// idle is a stack, so that processes beyond the need stay unused and can be retired.
	idle    []*process
	waiters []*waiter
	// inUse counts the processes by the handler that they work for, and quickAt is when one last came back from a quick use.
	inUse   map[string]int
	quickAt time.Time
	// size counts the processes that are idle, in use, booting or ending.
	size              int
	booting, ending   int
	failedAt          time.Time
	limits            map[string]policy.Limit
	hasBurialListener bool
	// generation counts the reloads.
	generation    int
	inMaintenance bool
	// bootErr outlasts a reload, which failedAt does not.
	bootErr error
	// excuses counts how often each job has been handed back because of a deploy.
	excuses map[int64]int
	// recycled and lost count the restarts.
	recycled, lost int64
}

// Start boots the first process, and explains what to change if it cannot. The pool must be closed.
func Start(ctx context.Context, opts options.Bridge) (*Pool, error) {
	return start(ctx, opts, nil)
}

func start(ctx context.Context, opts options.Bridge, shared *Shared) (*Pool, error) {
	opts.Watcher = watch.New(opts.Path)
	launcher := &launcher{opts: opts}
	first, result, err := launcher.launch(ctx, 0)
	if err != nil {
		launcher.close()
		return nil, err
	}
	if result.info.KeepsCache {
		opts.Least = 0
	}
	pool := &Pool{opts: opts, info: result.info, launcher: launcher, shared: shared, limits: result.limits, size: 1, inUse: map[string]int{}}
	pool.hasBurialListener = result.info.HasBurialListener
	pool.endTurns = make(chan struct{}, runtime.NumCPU())
	pool.ctx, pool.cancel = context.WithCancel(context.WithoutCancel(ctx))
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.place(first)
	pool.helpers.Go(pool.tend)
	pool.helpers.Go(pool.watchCode)
	return pool, nil
}

// Info returns what the site said about itself when the pool started.
func (p *Pool) Info() site.Info {
	return p.info
}

// BootLimits implements attempt.Site.
func (p *Pool) BootLimits() map[string]policy.Limit {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.limits
}

// HasBurialListener implements attempt.Site.
func (p *Pool) HasBurialListener() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hasBurialListener
}

// Close implements attempt.Site.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	p.cull()
	p.mu.Unlock()
	p.helpers.Wait()
	p.launcher.close()
	p.shared.forget(p)
}

// place finds a process that has no work something to do, lets it wait, or retires it.
func (p *Pool) place(proc *process) {
	proc.idleAt = time.Now()
	if p.isWornOut(proc) {
		p.retire(proc)
	} else if !p.passOn(proc) {
		p.idle = append(p.idle, proc)
		p.makeRoom()
	}
}

func (p *Pool) isWornOut(proc *process) bool {
	return proc.spent || proc.hasExited() || proc.orphaned.Load() || p.ctx.Err() != nil || proc.generation != p.generation || proc.hasServed() ||
		p.size-p.ending > p.opts.Most
}

// retire lets a process do its shutdown work. It keeps its place until then, since it keeps its connections.
func (p *Pool) retire(proc *process) {
	p.countRestart(proc)
	p.ending++
	p.helpers.Go(func() {
		p.stopInTurn(proc)
		p.shared.give()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.size, p.ending = p.size-1, p.ending-1
		p.grow()
	})
	p.grow()
}

// stopInTurn keeps a crowd of processes from ending at once, which would starve the fork server while slots wait for it.
func (p *Pool) stopInTurn(proc *process) {
	if proc.sharing != isolated && !proc.spent { // or a job is waiting for its end
		select {
		case p.endTurns <- struct{}{}:
			defer func() { <-p.endTurns }()
		case <-time.After(requestTime / 2):
		}
	}
	proc.stop()
}

// grow starts a process for each waiter, and up to the least size. That is all CPU, so only a few start at once.
func (p *Pool) grow() {
	wantsSpare := func() bool {
		// After a failure one is tried even if none is needed, to learn when the site boots again.
		needed := p.size-p.ending < p.opts.Least || (!p.failedAt.IsZero() && p.booting == 0)
		return needed && !p.inMaintenance && !p.opts.Watcher.Changing() && time.Since(p.failedAt) > 5*time.Second
	}
	for p.ctx.Err() == nil && p.size < p.opts.Most && p.booting <= runtime.NumCPU() && (p.booting < p.demand() || wantsSpare()) {
		p.size++
		p.booting++
		generation := p.generation
		p.helpers.Go(func() { p.bootOne(generation) })
	}
}

func (p *Pool) launch(generation int) (*process, booted, error) {
	if err := p.shared.take(p.ctx); err != nil {
		return nil, booted{}, err
	}
	proc, result, err := p.launcher.launch(p.ctx, generation)
	if err != nil {
		p.shared.give()
	}
	return proc, result, err
}

func (p *Pool) bootOne(generation int) {
	proc, result, err := p.launch(generation)

	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.grow()
	p.booting--
	if err == nil {
		if p.bootErr != nil {
			p.opts.Log.Info("the site boots again")
		}
		p.bootErr = nil
		p.limits, p.failedAt, proc.generation = result.limits, time.Time{}, generation
		p.hasBurialListener = result.info.HasBurialListener
		p.place(proc)
		return
	}
	p.size--
	if p.failedAt.IsZero() && len(p.waiters) == 0 && p.ctx.Err() == nil {
		p.opts.Log.Error("cannot start a PHP process", "error", err)
	}
	p.failedAt, p.bootErr = time.Now(), err
	// Each would only wait to hear the same.
	for _, w := range p.waiters {
		w.turn <- handout{err: err}
	}
	p.waiters = nil
}

// tend retires the idle processes that are worn out or no longer needed, and replaces those that are.
func (p *Pool) tend() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for p.ctx.Err() == nil {
		p.InMaintenance() // a busy worker may not ask before it is over
		p.cullNow()
		select {
		case <-ticker.C:
		case <-p.ctx.Done():
		}
	}
}

func (p *Pool) cullNow() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cull()
}

func (p *Pool) cull() {
	idleGrace := policy.Seconds(p.info.Constants.PoolIdleGrace)
	p.idle = slices.DeleteFunc(p.idle, func(proc *process) bool {
		proc.done = proc.done || (p.size-p.ending > p.opts.Least && time.Since(proc.idleAt) > idleGrace)
		goes := p.isWornOut(proc)
		if goes {
			p.retire(proc)
		}
		return goes
	})
	p.grow()
}
