package bridge

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/watch"
)

const (
	// A process's connections are tried before a job, unless it has been at work all along and they were lately.
	pingInterval = time.Second
	pingIdle     = 20 * time.Millisecond
	// reviewInterval is how soon an idle process learns that nothing more is waiting for it.
	reviewInterval = 10 * time.Millisecond
	// deployInterval is how soon a backlog of work that cannot run again notices a deploy.
	deployInterval = 200 * time.Millisecond
	// Jobs that take less than quickJob pass a process for each core along, since a boot costs as much as dozens of them.
	// One that has run for stuckJob is no longer waited for.
	quickJob = 2 * time.Millisecond
	stuckJob = 40 * time.Millisecond
)

type waiter struct {
	purpose
	served chan handout
	// awaitsBoot reports that it has been promised a process which is booting.
	awaitsBoot bool
}

func (w *waiter) mayCountOn(proc *process) bool {
	return proc.state == booting && !proc.isPromised && proc.suits(w.purpose)
}

type handout struct {
	process *process
	err     error
}

// acquire returns a process that suits, and whose connections work.
func (p *Pool) acquire(ctx context.Context, want purpose) (*process, error) {
	if want.site.Info().KeepsCache {
		want.since = time.Now() // such a cache is only as fresh as its process
	}
	for began := time.Now(); ; want.awaitsRest = want.awaitsRest && time.Since(began) < watch.LongestDeploy {
		if want.awaitsRest {
			if err := p.code.AwaitRest(ctx, want.lookSince()); err != nil {
				return nil, err
			}
		}
		proc, err := p.next(ctx, want)
		if err != nil {
			return nil, err
		}
		if !want.forCron && proc.info.PluginInactive {
			p.release(proc)
			return nil, ErrInactive
		}
		if p.isFit(ctx, proc, want) {
			return proc, nil
		}
		p.release(proc)
	}
}

// lookSince is how recent a look at the files the work needs.
func (want purpose) lookSince() time.Time {
	if recent := time.Now().Add(-deployInterval); want.awaitsRest && recent.After(want.since) {
		return recent
	}
	return want.since
}

func (p *Pool) isFit(ctx context.Context, proc *process, want purpose) bool {
	if since := want.lookSince(); !proc.lookedAt.After(since) || want.awaitsRest {
		look := p.code.Look(since)
		proc.done = look.Deployed.After(proc.lookedAt) || (look.Stale != "" && proc.parent != nil) ||
			(want.awaitsRest && time.Since(look.Deployed) < watch.Settle)
	}
	if !proc.done && proc.isUsed && (time.Since(proc.pingedAt) > pingInterval || time.Since(proc.idleAt) > pingIdle) {
		_, _ = proc.ask(ctx, bootTimeout, request{Op: "ping"}) // a death or a lost connection leaves it spent
		proc.pingedAt = time.Now()
	}
	return !proc.done && !proc.spent && !proc.hasExited()
}

// next returns an idle process that suits, or else the first such to be released or booted.
func (p *Pool) next(ctx context.Context, want purpose) (*process, error) {
	want.askedAt = time.Now()
	w := &waiter{purpose: want, served: make(chan handout, 1)}
	p.change(func() { p.waiters = append(p.waiters, w) })
	select {
	case got := <-w.served:
		return got.process, got.err
	case <-ctx.Done():
	}
	p.change(func() { p.waiters = slices.DeleteFunc(p.waiters, func(other *waiter) bool { return other == w }) })
	if len(w.served) > 0 {
		if got := <-w.served; got.process != nil {
			p.release(got.process)
		}
	}
	return nil, context.Cause(ctx)
}

func (p *Pool) release(proc *process) {
	p.change(func() {
		proc.took = time.Since(proc.takenAt)
		proc.state, proc.idleAt, proc.isUsed = idle, time.Now(), proc.hasRun
	})
}

// arrange serves the waiters in order, and ends the processes that have no more to do.
func (p *Pool) arrange() {
	for _, proc := range p.processes {
		if proc.isPromised = false; proc.state == idle && p.isWornOut(proc) {
			p.end(proc)
		}
	}
	p.waiters = slices.DeleteFunc(p.waiters, p.serve)
	interval := time.Hour
	if len(p.waiters) > 0 {
		interval = reviewInterval
	}
	for _, proc := range p.processes {
		switch {
		case proc.state != idle:
		case !p.isWanted(proc):
			p.end(proc)
		case proc.sharing == kept:
			interval = min(interval, time.Second)
		default:
			interval = reviewInterval
		}
	}
	p.review.Reset(interval)
}

// serve gives a waiter an idle process and reports that it has, or else sees to it that one is coming.
func (p *Pool) serve(w *waiter) bool {
	if err := w.site.ctx.Err(); err != nil {
		w.served <- handout{err: err}
		return true
	}
	// With its boot paid for, a job that turns out long need not hold back the results of those before it.
	awaitsOwn := w.awaitsBoot && w.exclusive == "" && slices.ContainsFunc(p.processes, func(proc *process) bool {
		return w.mayCountOn(proc) || (proc.state == idle && !proc.isUsed && proc.suits(w.purpose))
	})
	var best *process
	for _, proc := range p.processes {
		if proc.site == w.site && proc.groups[w.exclusive] {
			// Its group's deferred work is there, so the job runs there too, or when that is done.
			if best = proc; proc.state == idle && !proc.suits(w.purpose) {
				p.end(proc)
			}
			break
		}
		if proc.state == idle && proc.suits(w.purpose) && (best == nil || !best.isUsed) && (!awaitsOwn || !proc.isUsed) {
			best = proc
		}
	}
	if best == nil {
		p.provide(w)
	}
	if best == nil || best.state != idle {
		return false
	}
	best.take(w.purpose)
	w.served <- handout{process: best}
	if best.needsSuccessor() && len(p.processes) < p.opts.Most && p.mayBoot(w.site) {
		best.hasSuccessor = true
		p.start(w.purpose)
	}
	return true
}

// provide boots a process for a waiter, or makes room for one, unless one is on its way.
func (p *Pool) provide(w *waiter) {
	var coming, leaving, cheapest *process
	quick := 0
	for _, proc := range p.processes {
		if proc.state == idle && proc.isUsed && proc.serves(w.purpose) && proc.sharing == shared && !proc.suits(w.purpose) {
			p.end(proc) // its handler's jobs are now younger than it is
		}
		switch {
		case w.mayCountOn(proc):
			coming = proc
		case proc.state == busy && proc.isUsed && proc.took < quickJob && proc.suits(w.purpose) && time.Since(proc.takenAt) < stuckJob:
			quick++
		case proc.state == ending && !proc.isPromised:
			leaving = proc
		case proc.state == idle && (cheapest == nil || cheapest.sharing == kept):
			cheapest = proc
		}
	}
	switch {
	case coming != nil:
		coming.isPromised, w.awaitsBoot = true, true
	case quick >= runtime.NumCPU() || !p.mayBoot(w.site):
	case len(p.processes) < p.opts.Most:
		p.start(w.purpose).isPromised, w.awaitsBoot = true, true
	case leaving != nil:
		leaving.isPromised = true
	case cheapest != nil:
		p.end(cheapest)
		cheapest.isPromised = true
	}
}

// mayBoot is false when more boots at once would only slow each other. One site's that hang must not hold up another's.
func (p *Pool) mayBoot(s *Site) bool {
	return p.count(func(proc *process) bool { return proc.state == booting && proc.site == s }) < 2*runtime.NumCPU()
}
