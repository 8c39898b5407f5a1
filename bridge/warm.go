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
	quickUse    = 2 * time.Millisecond
	quickMemory = time.Second
	// A job waits for a process in use while quick uses end at least every warmGap, and for warmPatience at most.
	warmGap      = 8 * time.Millisecond
	warmPatience = 40 * time.Millisecond
)

// awaitWarm returns a process that has just been released, or nil if that is not worth waiting for or takes too long.
func (p *Pool) awaitWarm(ctx context.Context) *process {
	for waited, memory := time.Duration(0), quickMemory; waited < warmPatience && p.isWorthWaiting(memory); waited, memory = waited+warmGap, warmGap {
		select {
		case proc := <-p.passing:
			return proc
		case <-ctx.Done():
			return nil
		case <-time.After(warmGap):
		}
	}
	return nil
}

// isWorthWaiting reports that no idle process is warm, that enough are in use, and that a quick use has ended within memory.
func (p *Pool) isWorthWaiting(memory time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 && time.Since(p.idle[last].idleAt) <= pingIdle {
		return false
	}
	inUse := p.size - p.booting - len(p.idle)
	return inUse >= 2*runtime.GOMAXPROCS(0) && time.Since(p.quickAt) < memory
}
