package bridge

import (
	"github.com/queuety-worker/queuety-worker/internal/options"
)

// Vitals returns the pool's state for monitoring.
func (p *Pool) Vitals() options.PoolVitals {
	p.mu.Lock()
	defer p.mu.Unlock()
	return options.PoolVitals{
		Processes: p.size - p.booting - p.ending, Recycled: p.recycled, Lost: p.lost,
		CannotBoot: !p.failedAt.IsZero(), InMaintenance: p.inMaintenance,
	}
}

// BootError implements attempt.Site.
func (p *Pool) BootError() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bootErr
}

// countRestart tells a process that has served its time from one that died, was killed or broke.
func (p *Pool) countRestart(proc *process) {
	switch {
	case p.ctx.Err() != nil:
	case proc.spent || proc.hasExited() || proc.orphaned.Load():
		p.lost++
	default:
		p.recycled++
	}
}
