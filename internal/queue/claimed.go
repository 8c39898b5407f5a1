package queue

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// claimedJobs are the jobs that this worker has claimed, until their results are written.
type claimedJobs struct {
	mu   sync.Mutex
	byID map[int64]*job
	// overruns counts those whose handlers go on although they were told to stop.
	overruns atomic.Int64
	// returned counts those whose results wait for the end of their PHP processes.
	returned atomic.Int64
	// largeBytes is the sum of their large payloads.
	largeBytes atomic.Int64
}

func (c *claimedJobs) add(jobs []*job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range jobs {
		c.byID[j.ID] = j
		c.largeBytes.Add(j.largeBytes())
	}
}

func (c *claimedJobs) remove(j *job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byID, j.ID)
}

func (c *claimedJobs) has(id int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byID[id] != nil
}

func (c *claimedJobs) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byID)
}

// unwritten counts those that run, wait for a slot, or have a result that is being written.
func (c *claimedJobs) unwritten() int {
	return c.count() - int(c.returned.Load())
}

func (c *claimedJobs) each(visit func(*job)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.byID {
		visit(j)
	}
}

func (c *claimedJobs) snapshot() map[int64]*job {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byID)
}

// allSettled reports that none is left but overruns, which nothing waits for.
func (c *claimedJobs) allSettled() bool {
	return int64(c.count()) <= c.overruns.Load()
}

// renewClaims keeps the claims of long jobs fresh until the recording ends, and stops a job whose claim is gone.
func (s *Source) renewClaims() {
	// The plugin's stale recovery goes by reserved_at alone.
	maxAge := min(policy.Seconds(s.info().Constants.StaleTimeout)/3, patience)
	interval := min(engine.HeartbeatInterval, max(maxAge, retryInterval))
	timing.Every(s.recording, interval, func() {
		long := slices.DeleteFunc(slices.Collect(maps.Values(s.claimed.snapshot())), func(j *job) bool {
			age := time.Since(j.claimedAt)
			return (j.stop.Load() == nil || age < retryInterval) && (!j.hasReturned.Load() || age < maxAge)
		})
		ctx, cancel := context.WithTimeout(s.recording, patience)
		defer cancel()
		states, _ := s.Store.renew(ctx, attempts(long), maxAge) // the claiming reports an outage
		for i, state := range states {
			j := long[i]
			// The engine changes its job's row a moment before it is done, so a change must be seen twice.
			if stop := j.stop.Load(); stop != nil && (state == TakenOver || (state == Changed && j.seenChanged)) {
				(*stop)(errClaimLost)
			}
			j.seenChanged = state == Changed
		}
	})
}
