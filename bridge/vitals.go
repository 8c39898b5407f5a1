package bridge

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/options"
)

// Vitals returns the pool's state for monitoring.
func (p *Pool) Vitals() options.PoolVitals {
	p.mu.Lock()
	defer p.mu.Unlock()
	return options.PoolVitals{
		Processes: p.size - p.booting, Recycled: p.recycled, Lost: p.lost,
		CannotBoot: !p.failedAt.IsZero(), InMaintenance: p.inMaintenance,
	}
}

// countRestart tells a process that has served its time from one that died, was killed or broke.
func (p *Pool) countRestart(proc *process) {
	served := proc.jobsLeft <= 0 || proc.memory>>20 >= p.info.Constants.WorkerMaxMemory || p.info.KeepsCache ||
		time.Now().After(proc.retireAt) || proc.generation != p.generation
	switch {
	case p.ctx.Err() != nil:
	case served && !proc.hasExited():
		p.recycled++
	default:
		p.lost++
	}
}
