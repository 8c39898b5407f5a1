package bridge

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/options"
)

// evictInterval is about how long a process takes to end, and so how often one is retired for a pool that waits.
const evictInterval = 25 * time.Millisecond

// Shared bounds the processes of several pools together. It is of no use outside this module.
type Shared struct {
	// turn lets those who wait for a place have it in order.
	turn  chan struct{}
	freed chan struct{}

	mu         sync.Mutex
	most, used int
	pools      map[*Pool]bool
	// closed sums up the restarts of the pools that have gone.
	closed options.PoolVitals
}

// NewShared allows one process until SetMost is called. It is of no use outside this module.
func NewShared() *Shared {
	return &Shared{turn: make(chan struct{}, 1), freed: make(chan struct{}, 1), most: 1, pools: map[*Pool]bool{}}
}

// Start is the function of that name, for a pool within the bound.
func (s *Shared) Start(ctx context.Context, opts options.Bridge) (*Pool, error) {
	if err := s.take(ctx); err != nil {
		return nil, err
	}
	pool, err := start(ctx, opts, s)
	if err != nil {
		s.give()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pools[pool] = true
	return pool, nil
}

// SetMost changes how many processes may run at once.
func (s *Shared) SetMost(most int) {
	s.mu.Lock()
	s.most = most
	beyond := s.used - most
	s.mu.Unlock()
	for range beyond {
		s.evict()
	}
}

// Connected counts the processes that may hold database connections.
func (s *Shared) Connected() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

// Vitals sums up the pools' processes and restarts.
func (s *Shared) Vitals() options.PoolVitals {
	s.mu.Lock()
	sum, pools := s.closed, slices.Collect(maps.Keys(s.pools))
	s.mu.Unlock()
	for _, pool := range pools {
		vitals := pool.Vitals()
		sum.Processes, sum.Recycled, sum.Lost = sum.Processes+vitals.Processes, sum.Recycled+vitals.Recycled, sum.Lost+vitals.Lost
	}
	return sum
}

// Reload reloads every pool.
func (s *Shared) Reload() {
	for _, pool := range s.open() {
		pool.Reload()
	}
}

func (s *Shared) open() []*Pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.pools))
}

// take waits for a place. Like give and forget, it does nothing for a pool that shares no bound.
func (s *Shared) take(ctx context.Context) error {
	if s == nil {
		return nil
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		s.mu.Lock()
		if s.used < s.most {
			s.used++
			s.mu.Unlock()
			return nil
		}
		s.mu.Unlock()
		s.evict()
		select {
		case <-s.freed:
		case <-time.After(evictInterval):
		}
	}
	return context.Cause(ctx)
}

func (s *Shared) give() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used--
	select {
	case s.freed <- struct{}{}:
	default:
	}
}

func (s *Shared) forget(pool *Pool) {
	if s == nil {
		return
	}
	vitals := pool.Vitals()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pools[pool] {
		s.closed.Recycled, s.closed.Lost = s.closed.Recycled+vitals.Recycled, s.closed.Lost+vitals.Lost
		delete(s.pools, pool)
	}
}

// evict retires the process that has been idle for longest, if any is.
func (s *Shared) evict() {
	var oldest *Pool
	since := time.Now()
	for _, pool := range s.open() {
		pool.mu.Lock()
		if len(pool.idle) > 0 && pool.idle[0].idleAt.Before(since) {
			oldest, since = pool, pool.idle[0].idleAt
		}
		pool.mu.Unlock()
	}
	if oldest == nil {
		return
	}
	oldest.mu.Lock()
	defer oldest.mu.Unlock()
	if len(oldest.idle) > 0 {
		oldest.idle[0].done = true
		oldest.cull()
	}
}
