package bridge

import (
	"net"
	"strings"
	"syscall"
	"time"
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
	if receivesWithin(answered, blockedAfter) {
		return
	}
	// PHP handles a signal only between two calls, and its clients of HTTP and SQL go on waiting after one.
	cutConnections(p.pid)
	if !receivesWithin(answered, stopGrace-blockedAfter) {
		p.kill()
		<-answered
	}
}

// endJob waits a moment for the shutdown work of a process that is ending in the middle of a job.
// Once that is done, the programs that a stopped job has started go too.
func (p *process) endJob(stopped bool) {
	p.abandoned = stopped
	p.hangUp()
	if receivesWithin(p.exited, stopGrace) {
		p.stop()
	}
}

func (p *process) hangUp() {
	if socket, ok := p.requests.(*net.UnixConn); ok {
		_ = socket.CloseWrite()
	} else {
		_ = p.requests.Close()
	}
}

// stop lets the process do its shutdown work, and waits until it is gone.
func (p *process) stop() {
	p.hangUp()
	select {
	case <-p.exited:
	case <-time.After(max(p.shutdownTime, exitGrace)):
	case <-p.opts.Abort:
		receivesWithin(p.exited, stopGrace)
	}
	switch {
	case !p.hasRun:
	case !p.hasExited():
		p.opts.Log.Warn("killing a PHP process whose shutdown work takes too long; the rest of that work is lost", "handler", p.handler)
	case !p.spent && strings.HasPrefix(p.status, "signal:") && p.status != "signal: killed": // which is how a fork ends itself
		p.opts.Log.Warn("a PHP process crashed as it ended; some of its shutdown work may be lost", "handler", p.handler, "status", p.status)
	}
	p.kill()
	<-p.exited
	if p.abandoned {
		p.abandoned = false
		_ = syscall.Kill(-p.pid, syscall.SIGKILL)
	}
	_ = p.replies.Close()
}

func receivesWithin(channel <-chan struct{}, limit time.Duration) bool {
	select {
	case <-channel:
		return true
	case <-time.After(limit):
		return false
	}
}
