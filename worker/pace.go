package worker

import (
	"sync"
	"time"
)

// pace is what a handler's runs have shown about the next ones.
type pace struct {
	mu       sync.Mutex
	runs     int
	duration time.Duration
	bytes    int64
}

// forecast is a job's likely weight.
type forecast struct {
	// duration is zero unless the handler is known to be quick.
	duration time.Duration
	bytes    int64
	// trust is how many of the handler's jobs its record so far justifies claiming ahead.
	trust int
}

func (p *pace) observe(duration time.Duration, bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs++
	weight := int64(min(p.runs, 32))
	p.duration += (duration - p.duration) / time.Duration(weight)
	p.bytes += (bytes - p.bytes) / weight
}

// doubt makes the handler earn its trust again.
func (p *pace) doubt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs = 0
}

func (p *pace) forecast() forecast {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runs == 0 || p.duration > aheadTime {
		return forecast{}
	}
	return forecast{duration: max(p.duration, time.Microsecond), bytes: p.bytes, trust: 16 * p.runs}
}
