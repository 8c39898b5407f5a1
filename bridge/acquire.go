package bridge

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"time"
)

// A process's connections are tried before a job, unless it has been at work all along and they were lately.
const (
	pingInterval = time.Second
	pingIdle     = 20 * time.Millisecond
)

// A new fork costs as much as dozens of quick jobs. So a burst of those passes a few processes along instead of taking one each.
const (
	// quickUse is the longest use of a process that counts as quick, and quickMemory how long one such use is remembered.
	quickUse    = 2 * time.Millisecond
	quickMemory = time.Second
	// A job waits for a process in use while quick uses end at least every warmGap, and for warmPatience at most.
	warmGap      = 8 * time.Millisecond
	warmPatience = 40 * time.Millisecond
)

type waiter struct {
	purpose
	// patient reports that it waits for a process in use, and wants no new one yet.
	patient bool
	turn    chan handout
}

type handout struct {
	process *process
	err     error
}

// acquire returns a process that is alive and whose connections work.
func (p *Pool) acquire(ctx context.Context, want purpose) (*process, error) {
	for {
		asked := time.Now()
		proc, err := p.next(ctx, want)
		if err != nil {
			return nil, err
		}
		// A cache that cannot be emptied is only as fresh as its process.
		proc.done = p.info.KeepsCache && asked.Sub(proc.idleAt) > pingIdle
		if !proc.done && (time.Since(proc.pingedAt) > pingInterval || time.Since(proc.idleAt) > pingIdle) {
			rep, _ := proc.ask(ctx, bootTimeout, request{Op: "connect", Engine: want.needsPlugin}) // a death leaves it spent
			if proc.pingedAt = time.Now(); rep.Note != "" {
				proc.spent, err = true, errors.New(proc.output.conceal(rep.Note))
			}
		}
		if !proc.done && !proc.spent && !proc.hasExited() {
			proc.readyAt = time.Now()
			return proc, nil
		}
		p.release(proc)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
	}
}

// next returns an idle process that suits, or else the first such to be released or started.
func (p *Pool) next(ctx context.Context, want purpose) (*process, error) {
	p.mu.Lock()
	if err := p.ctx.Err(); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	w := &waiter{purpose: want, patient: p.isWorthWaiting(want, quickMemory), turn: make(chan handout, 1)}
	p.waiters = append(p.waiters, w)
	p.serve(w)
	p.mu.Unlock()

	for waited := warmGap; ctx.Err() == nil; waited += warmGap {
		var impatient <-chan time.Time
		if w.patient && len(w.turn) == 0 {
			impatient = time.After(warmGap)
		}
		select {
		case got := <-w.turn:
			return got.process, got.err
		case <-ctx.Done():
		case <-impatient:
			p.mu.Lock()
			if w.patient = waited < warmPatience && p.isWorthWaiting(want, warmGap); len(w.turn) == 0 {
				p.serve(w)
			}
			p.mu.Unlock()
		}
	}
	p.mu.Lock()
	p.dismiss(w)
	p.mu.Unlock()
	if len(w.turn) > 0 {
		if got := <-w.turn; got.process != nil {
			p.release(got.process)
		}
	}
	return nil, context.Cause(ctx)
}

// isWorthWaiting reports that enough processes are in use, one for this handler, and that a quick use has ended within memory.
func (p *Pool) isWorthWaiting(want purpose, memory time.Duration) bool {
	inUse := p.size - p.booting - p.ending - len(p.idle)
	return want.sharing != isolated && p.inUse[want.handler] > 0 && inUse >= 2*runtime.GOMAXPROCS(0) && time.Since(p.quickAt) < memory
}

func (w *waiter) takes(proc *process) bool {
	return proc.suits(w.purpose) && (!w.patient || !proc.isUnused())
}

// serve gives a waiter an idle process, if possible one that is in use already, or else sees to a new one.
func (p *Pool) serve(w *waiter) {
	best := -1
	for i, proc := range p.idle {
		if w.takes(proc) && !p.isWornOut(proc) && (best < 0 || !proc.isUnused() || p.idle[best].isUnused()) {
			best = i
		}
	}
	if best < 0 {
		p.grow()
		p.makeRoom()
		return
	}
	p.handOver(p.idle[best], w)
	p.idle = slices.Delete(p.idle, best, best+1)
}

// passOn gives a process to the first waiter that takes it. In a full pool that must be the first of all, or it could starve.
func (p *Pool) passOn(proc *process) bool {
	for _, w := range p.waiters {
		if w.takes(proc) {
			p.handOver(proc, w)
			return true
		}
		if !w.patient && p.size >= p.opts.Most && p.booting+p.ending == 0 {
			break
		}
	}
	return false
}

func (p *Pool) handOver(proc *process, w *waiter) {
	if proc.isUnused() {
		proc.usedAt = time.Now()
		time.AfterFunc(requestTime, p.cullNow)
	}
	proc.purpose = w.purpose
	p.inUse[w.handler]++
	p.dismiss(w)
	w.turn <- handout{process: proc}
}

func (p *Pool) dismiss(w *waiter) {
	if i := slices.Index(p.waiters, w); i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
	}
}

// demand is how many waiters want a new process.
func (p *Pool) demand() (n int) {
	for _, w := range p.waiters {
		if !w.patient {
			n++
		}
	}
	return n
}

// makeRoom retires the idle process that is cheapest to lose, if a waiter can use none and the pool is full.
func (p *Pool) makeRoom() {
	if len(p.idle) == 0 || p.size < p.opts.Most || p.demand() <= p.booting {
		return
	}
	i := max(slices.IndexFunc(p.idle, func(proc *process) bool { return proc.sharing != kept }), 0)
	proc := p.idle[i]
	p.idle, proc.done = slices.Delete(p.idle, i, i+1), true
	p.retire(proc)
}

func (p *Pool) release(proc *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inUse[proc.handler]--; p.inUse[proc.handler] == 0 {
		delete(p.inUse, proc.handler)
	}
	if proc.idleAt = time.Now(); proc.idleAt.Sub(proc.readyAt) < quickUse {
		p.quickAt = proc.idleAt
	}
	p.place(proc)
}
