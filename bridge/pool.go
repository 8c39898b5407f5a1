// Package bridge runs PHP handlers in a pool of long-lived PHP-CLI processes, each of which boots WordPress once.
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
)

// A process's database connections are tried before a job, unless it has been at work all along and they were lately.
const (
	pingInterval = time.Second
	pingIdle     = 20 * time.Millisecond
)

// Pool is the processes of one site. They are started as they are needed. It is of no use outside this module.
type Pool struct {
	opts     options.Bridge
	info     site.Info
	launcher *launcher
	// ctx ends with Close, and with it the boots under way.
	ctx     context.Context
	cancel  context.CancelFunc
	helpers sync.WaitGroup
	// passing takes a released process to whoever is in awaitWarm.
	passing chan *process

	mu sync.Mutex
	// idle is a stack, so that processes beyond the need stay unused and can be retired.
	idle    []*process
	waiters []chan handout
	// quickAt is when a process last came back from a quick use.
	quickAt time.Time
	// size counts the processes that are idle, in use or booting.
	size     int
	booting  int
	failedAt time.Time
	limits   map[string]policy.Limit
	// generation counts the reloads.
	generation    int
	inMaintenance bool
	// recycled and lost count the restarts.
	recycled, lost int64
}

type handout struct {
	process *process
	err     error
}

// Start boots the first process, and explains what to change if it cannot. The pool must be closed.
func Start(ctx context.Context, opts options.Bridge) (*Pool, error) {
	launcher := &launcher{opts: opts}
	first, result, err := launcher.launch(ctx, 0)
	if err != nil {
		launcher.close()
		return nil, err
	}
	if result.info.KeepsCache {
		opts.Least = 0
	}
	pool := &Pool{opts: opts, info: result.info, launcher: launcher, limits: result.limits, size: 1, passing: make(chan *process)}
	pool.ctx, pool.cancel = context.WithCancel(context.WithoutCancel(ctx))
	pool.release(first)
	pool.helpers.Go(pool.tend)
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

// Close implements attempt.Site.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	for _, proc := range p.idle {
		p.retire(proc)
	}
	p.idle = nil
	p.mu.Unlock()
	p.helpers.Wait()
	p.launcher.close()
}

// acquire returns a process that is alive and whose database connections work.
func (p *Pool) acquire(ctx context.Context) (*process, error) {
	for first := true; ; first = false {
		asked := time.Now()
		proc, err := p.next(ctx, first)
		if err != nil {
			return nil, err
		}
		// A cache that cannot be emptied is only as fresh as its process.
		proc.spent = proc.spent || (p.info.KeepsCache && asked.Sub(proc.idleAt) > pingIdle)
		if !proc.spent && !proc.hasExited() && (time.Since(proc.pingedAt) > pingInterval || time.Since(proc.idleAt) > pingIdle) {
			rep, death := proc.ask(ctx, bootTimeout, request{Op: "ping"})
			proc.spent, proc.pingedAt = proc.spent || death != nil || !rep.Alive, time.Now()
		}
		if !proc.spent && !proc.hasExited() {
			proc.readyAt = time.Now()
			return proc, nil
		}
		p.release(proc)
	}
}

// next returns an idle process, or else the first to be released or to finish booting.
func (p *Pool) next(ctx context.Context, preferWarm bool) (*process, error) {
	if preferWarm {
		if proc := p.awaitWarm(ctx); proc != nil {
			return proc, nil
		}
	}
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		proc := p.idle[last]
		p.idle = p.idle[:last]
		p.mu.Unlock()
		return proc, nil
	}
	if err := p.ctx.Err(); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	turn := make(chan handout, 1)
	p.waiters = append(p.waiters, turn)
	p.grow()
	p.mu.Unlock()

	select {
	case got := <-turn:
		return got.process, got.err
	case <-ctx.Done():
	}
	p.mu.Lock()
	p.waiters = slices.DeleteFunc(p.waiters, func(waiter chan handout) bool { return waiter == turn })
	p.mu.Unlock()
	if len(turn) > 0 {
		if got := <-turn; got.process != nil {
			p.release(got.process)
		}
	}
	return nil, context.Cause(ctx)
}

func (p *Pool) release(proc *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.place(proc)
}

func (p *Pool) place(proc *process) {
	proc.idleAt = time.Now()
	wornOut := p.isWornOut(proc)
	if !wornOut && proc.idleAt.Sub(proc.readyAt) < quickUse {
		p.quickAt = proc.idleAt
	}
	switch {
	case wornOut:
		p.countRestart(proc)
		p.retire(proc)
		p.grow()
	case len(p.waiters) > 0:
		p.handOut(handout{process: proc})
	default:
		select {
		case p.passing <- proc:
		default:
			p.idle = append(p.idle, proc)
		}
	}
}

func (p *Pool) isWornOut(proc *process) bool {
	return proc.spent || proc.hasExited() || proc.orphaned.Load() || p.ctx.Err() != nil || time.Now().After(proc.retireAt) || proc.generation != p.generation
}

func (p *Pool) handOut(got handout) {
	p.waiters[0] <- got
	p.waiters = p.waiters[1:]
}

func (p *Pool) retire(proc *process) {
	p.size--
	p.helpers.Go(proc.stop)
}

// grow boots a process for each waiter, and up to the least size. Booting is all CPU, so only a few boot at once.
func (p *Pool) grow() {
	wantsSpare := func() bool {
		// After a failure one is tried even if none is needed, to learn when the site boots again.
		needed := p.size < p.opts.Least || (!p.failedAt.IsZero() && p.booting == 0)
		return needed && !p.inMaintenance && time.Since(p.failedAt) > 5*time.Second
	}
	for p.ctx.Err() == nil && p.size < p.opts.Most && p.booting <= runtime.NumCPU() && (p.booting < len(p.waiters) || wantsSpare()) {
		p.size++
		p.booting++
		generation := p.generation
		p.helpers.Go(func() { p.bootOne(generation) })
	}
}

func (p *Pool) bootOne(generation int) {
	proc, result, err := p.launcher.launch(p.ctx, generation)

	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.grow()
	p.booting--
	if err == nil {
		if !p.failedAt.IsZero() {
			p.opts.Log.Info("the site boots again")
		}
		p.limits, p.failedAt, proc.generation = result.limits, time.Time{}, generation
		p.place(proc)
		return
	}
	p.size--
	if p.failedAt.IsZero() && len(p.waiters) == 0 && p.ctx.Err() == nil {
		p.opts.Log.Error("cannot start a PHP process", "error", err)
	}
	p.failedAt = time.Now()
	// Each would only wait to hear the same.
	for len(p.waiters) > 0 {
		p.handOut(handout{err: err})
	}
}

// tend retires the idle processes that are worn out or no longer needed, and replaces those that are.
func (p *Pool) tend() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for p.ctx.Err() == nil {
		p.InMaintenance() // a busy worker may not ask before it is over
		p.mu.Lock()
		p.cull()
		p.mu.Unlock()
		select {
		case <-ticker.C:
		case <-p.ctx.Done():
		}
	}
}

func (p *Pool) cull() {
	idleGrace := policy.Seconds(p.info.Constants.PoolIdleGrace)
	p.idle = slices.DeleteFunc(p.idle, func(proc *process) bool {
		wornOut := p.isWornOut(proc)
		if wornOut {
			p.countRestart(proc)
		}
		goes := wornOut || (p.size > p.opts.Least && time.Since(proc.idleAt) > idleGrace)
		if goes {
			p.retire(proc)
		}
		return goes
	})
	p.grow()
}
