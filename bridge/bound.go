package bridge

// SetMost changes how many processes may run at once. Those beyond it end as soon as they have no job.
func (p *Pool) SetMost(most int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.opts.Most = most
	p.cull()
}

// Connected counts the processes that may hold database connections: all but the forks that wait for their first job.
func (p *Pool) Connected() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	connected := p.size
	for _, proc := range p.idle {
		if proc.isFork && proc.isUnused() {
			connected--
		}
	}
	return connected
}
