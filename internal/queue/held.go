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

// heldJobs are the jobs that this worker has claimed, until their results are written.
type heldJobs struct {
	mu   sync.Mutex
	byID map[int64]*job
	// overruns counts those whose handlers go on although they were told to stop.
	overruns atomic.Int64
	// returned counts those whose results wait for the end of their PHP processes.
	returned atomic.Int64
	// largeBytes is the sum of their large payloads.
	largeBytes atomic.Int64
}

func (h *heldJobs) add(jobs []*job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, j := range jobs {
		h.byID[j.ID] = j
		h.largeBytes.Add(j.largeBytes())
	}
}

func (h *heldJobs) remove(j *job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byID, j.ID)
}

func (h *heldJobs) has(id int64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byID[id] != nil
}

func (h *heldJobs) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.byID)
}

// unwritten counts those that run, wait for a slot, or have a result that is being written.
func (h *heldJobs) unwritten() int {
	return h.count() - int(h.returned.Load())
}

func (h *heldJobs) each(visit func(*job)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, j := range h.byID {
		visit(j)
	}
}

func (h *heldJobs) snapshot() map[int64]*job {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.byID)
}

// allSettled reports that none is left but overruns, which nothing waits for.
func (h *heldJobs) allSettled() bool {
	return int64(h.count()) <= h.overruns.Load()
}

// renewClaims keeps the claims of long jobs fresh until the recording ends, and stops a job whose claim is gone.
func (s *Source) renewClaims() {
	// The plugin's stale recovery goes by reserved_at alone.
	maxAge := min(policy.Seconds(s.info().Constants.StaleTimeout)/3, patience)
	interval := min(engine.HeartbeatInterval, max(maxAge, retryInterval))
	timing.Every(s.recording, interval, func() {
		long := slices.DeleteFunc(slices.Collect(maps.Values(s.held.snapshot())), func(j *job) bool {
			age := time.Since(j.claimedAt)
			return (j.stop.Load() == nil || age < retryInterval) && (!j.hasReturned.Load() || age < maxAge)
		})
		ctx, cancel := context.WithTimeout(s.recording, patience)
		defer cancel()
		states, _ := s.Store.Renew(ctx, attempts(long), maxAge) // the claiming reports an outage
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
