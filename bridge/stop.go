package bridge

import (
	"context"
	"sync"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const (
	// exitGrace is the least time that a process gets for the site's shutdown work.
	exitGrace = 10 * time.Second
	// stopGrace is how long a process gets to answer SIGTERM, and how long its shutdown work may hold anything up.
	stopGrace = 2 * time.Second
	// blockedAfter is when a process that has not answered SIGTERM is taken to be inside a call that waits for a socket.
	blockedAfter = 200 * time.Millisecond
)

// signal reaches the process and whatever it has started.
func (p *process) signal(signal syscall.Signal) {
	if !p.hasExited() && syscall.Kill(-p.pid, signal) != nil {
		_ = syscall.Kill(p.pid, signal) // it is not in that group yet
	}
}

// kill ends the process at once.
func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	if !p.hasExited() {
		_ = syscall.Kill(p.pid, syscall.SIGKILL) // it may have left its group
	}
}

// interrupt stops the running job and spares the deferred work of those before it, if the process answers in time.
// It returns on receiving from answered, and does nothing to the process after that.
func (p *process) interrupt(answered <-chan struct{}) {
	p.signal(syscall.SIGTERM)
	if timing.Within(answered, blockedAfter) {
		return
	}
	// PHP handles a signal only between two calls, and its clients of HTTP and SQL go on waiting after one.
	cutConnections(p.pid)
	if !timing.Within(answered, stopGrace-blockedAfter) {
		p.kill()
		<-answered
	}
}

// stop lets the process do its shutdown work, and waits until it is gone. It returns what cut that work short, if anything did.
func (p *process) stop() (failure *attempt.Failure) {
	_ = p.send(request{Op: "end"}) // if it is gone, the read says so
	limit := exitGrace
	if p.info != nil {
		limit = max(limit, policy.Seconds(p.info.Constants.MaxExecutionTime))
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	abort := p.opts.Abort
	if p.forCron {
		abort = p.opts.Cut
	}
	var killer sync.WaitGroup
	killer.Go(func() {
		select {
		case <-p.exited:
			return
		case <-ctx.Done():
		case <-abort:
			timing.Within(p.exited, stopGrace)
			cancel()
		}
		p.kill()
	})

	rep, err := p.read(ctx, p.holdAll)
	for err == nil && !rep.Ended {
		rep, err = p.read(ctx, p.holdAll)
	}
	if p.isLost, failure = err != nil, rep.Failure; p.isLost && ctx.Err() != nil {
		failure = &attempt.Failure{Class: diedClass, Message: "The PHP process was killed, since its shutdown work took too long"}
	} else if p.isLost {
		failure = new(p.death())
	}
	killer.Wait()
	<-p.exited
	if p.abandoned { // the programs that a stopped job has started go too
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
	}
	_, _ = p.requests.Close(), p.replies.Close()
	return failure
}

// holdAll takes an API's answer to deferred work, which may be that of any of the process's jobs.
func (p *process) holdAll(signal attempt.Signal) {
	signal.IsDeferred = true
	for _, hold := range p.holds {
		hold(signal)
	}
}
