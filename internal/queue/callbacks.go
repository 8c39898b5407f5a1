package queue

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// callbacks are the PHP callbacks that this worker has to run. Their table lets them outlive it.
type callbacks struct {
	// lookedAt is when the table was last found to hold none for us. It belongs to the claiming.
	lookedAt time.Time

	mu sync.Mutex
	// queue has lists that wait for a slot, each to be run in order.
	queue [][]attempt.Callback
	// inHand are the ids of those that wait or run.
	inHand       map[int64]bool
	backoffUntil time.Time
}

// oweCallbacks takes callbacks that are reserved for this worker. Unless their job's slot runs them, they wait for one.
func (s *Source) oweCallbacks(owed []attempt.Callback, haveSlot bool) {
	if len(owed) == 0 || s.PHP == nil {
		return
	}
	c := &s.callbacks
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, callback := range owed {
		c.inHand[callback.ID] = true
	}
	if !haveSlot {
		c.queue = append(c.queue, owed)
	}
}

// nextCallbacks returns a list to run, or nil.
func (s *Source) nextCallbacks() (owed []attempt.Callback) {
	c := &s.callbacks
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) > 0 {
		owed, c.queue = c.queue[0], c.queue[1:]
	}
	return owed
}

// adoptCallbacks takes the callbacks that nobody is running, such as those of Go-only or dead workers, and reports whether there were any.
func (s *Source) adoptCallbacks(ctx context.Context) (bool, error) {
	c := &s.callbacks
	c.mu.Lock()
	backingOff := time.Now().Before(c.backoffUntil)
	c.mu.Unlock()
	if s.PHP == nil || time.Since(c.lookedAt) < lookInterval || backingOff {
		return false, nil
	}
	owed, err := s.Store.TakeCallbacks(ctx, s.Fleet.ID, func(callback attempt.Callback) bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		// A callback is in its table a moment before it is in hand, and its job counts as claimed until then.
		return c.inHand[callback.ID] || s.claimed.has(callback.JobID)
	})
	if len(owed) == 0 && err == nil {
		c.lookedAt = time.Now()
	}
	s.oweCallbacks(owed, false)
	return len(owed) > 0, err
}

// callbackTask implements engine.Task.
type callbackTask struct {
	source *Source
	owed   []attempt.Callback
}

func (*callbackTask) Weight() engine.Weight {
	return engine.Weight{}
}

func (t *callbackTask) Run(ctx context.Context) attempt.Result {
	t.source.runCallbacks(ctx, t.owed)
	return attempt.Result{Verdict: attempt.Succeeded}
}

func (t *callbackTask) Finish(_ context.Context, result attempt.Result) {
	if result.Verdict == attempt.NotStarted {
		t.source.oweCallbacks(t.owed, false)
	}
}

// runCallbacksInProcess is runCallbacks for a job whose process still has its object, and so runs its burial hooks.
func (s *Source) runCallbacksInProcess(ctx context.Context, release func(ctx context.Context, buried bool) error, owed []attempt.Callback) {
	buried := len(owed) > 0 && owed[0].Kind == attempt.BurialCallback
	if err := release(ctx, buried); err == nil && buried {
		if s.markDone("worker_callbacks", owed[0].ID) != nil {
			return
		}
		s.callbacks.letGo(owed[0])
		owed = owed[1:]
	}
	s.runCallbacks(ctx, owed)
}

// runCallbacks runs callbacks in order. Those that cannot run now stay owed, for this worker or another.
func (s *Source) runCallbacks(ctx context.Context, owed []attempt.Callback) {
	for i := range owed {
		callback := &owed[i]
		err := s.runCallback(ctx, *callback)
		if errors.Is(err, attempt.ErrConnectionLost) {
			callback.Tries++
		}
		if err != nil && callback.Tries < callbackTries {
			s.health.report("a callback waits", err)
			s.postpone(ctx, owed[i:])
			return
		} else if err != nil {
			s.health.errors.Add(1)
			s.Log.Error("a callback is given up", "callback", callback.Kind, "job", callback.JobID, "tries", callback.Tries, "error", err)
		}
		if s.markDone("worker_callbacks", callback.ID) != nil {
			return
		}
		s.callbacks.letGo(*callback)
	}
}

// runCallback goes ahead with an unreadable payload, which may be the very cause of the burial.
func (s *Source) runCallback(ctx context.Context, callback attempt.Callback) (err error) {
	if callback.Payload, err = s.Store.DecodedPayload(ctx, callback.JobID); err != nil {
		return err
	}
	return s.PHP.RunCallback(ctx, callback)
}

// postpone leaves callbacks to be adopted again after a backoff, so that they keep no slot from Go jobs.
func (s *Source) postpone(ctx context.Context, owed []attempt.Callback) {
	c := &s.callbacks
	c.mu.Lock()
	c.backoffUntil = time.Now().Add(siteBackoff)
	c.mu.Unlock()
	for _, callback := range owed {
		// If the worker stops first, its reservations end with it.
		_ = s.health.retry(ctx, func(ctx context.Context) error { return s.Store.releaseCallback(ctx, s.Fleet.ID, callback) })
		c.letGo(callback)
	}
}

// markDone notes that a callback or a burial's hook has run. It must not run again, so this is tried for a moment after an abort too.
func (s *Source) markDone(table string, id int64) error {
	ctx, cancel := timing.Outlast(s.running, abortGrace)
	defer cancel()
	return s.health.retry(ctx, func(ctx context.Context) error { return s.Store.deleteOwed(ctx, table, id) })
}

func (c *callbacks) letGo(callback attempt.Callback) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.inHand, callback.ID)
}
