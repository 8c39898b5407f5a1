package bridge

import (
	"context"
	"runtime"
	"time"
)

// A process that has been idle costs several times a quick job: its connections are tried, and its memory has left the CPU's cache.
// So while jobs are quick, a burst of them passes a few processes along instead of waking one each.
const (
	// quickUse is the longest use of a process that counts as quick, and quickMemory how long one such use is remembered.
	quickUse    = time.Millisecond
	quickMemory = time.Second
	// warmPatience is the most that waiting for a process in use can delay a job.
	warmPatience = 10 * time.Millisecond
)

// isWorthWaiting reports that a process in use will likely be free sooner than an idle one is ready.
func (p *Pool) isWorthWaiting() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 && time.Since(p.idle[last].idleAt) <= pingIdle {
		return false
	}
	inUse := p.size - p.booting - len(p.idle)
	return inUse >= 2*runtime.NumCPU() && time.Since(p.takenAt) < quickUse && time.Since(p.quickAt) < quickMemory
}

// awaitWarm returns a process that has just been released, or nil if that is not worth waiting for or takes too long.
func (p *Pool) awaitWarm(ctx context.Context) *process {
	if !p.isWorthWaiting() {
		return nil
	}
	select {
	case proc := <-p.passing:
		return proc
	case <-time.After(warmPatience):
	case <-ctx.Done():
	}
	return nil
}
