package bridge

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/site"
)

// Reload replaces every process, each as soon as it has no job.
func (p *Pool) Reload() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reload()
}

func (p *Pool) reload() {
	p.generation++
	p.failedAt = time.Time{}
	p.cull()
}

// Generation implements attempt.Site.
func (p *Pool) Generation() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.generation
}

// InMaintenance implements attempt.Site. When the maintenance is over, it reloads the code that has been updated.
func (p *Pool) InMaintenance() bool {
	now := site.InMaintenance(p.opts.Path)
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.inMaintenance
	p.inMaintenance = now
	if now && !before {
		p.opts.Log.Info("the site is in maintenance; no job is claimed until that ends")
	} else if before && !now {
		p.opts.Log.Info("the maintenance is over; reloading PHP")
		p.reload()
	}
	return now
}
