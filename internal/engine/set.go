package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// Set is sources that start and stop together: a worker's own, or those of one site of a network.
type Set struct {
	worker  *Worker
	members []*member
	account
	// A set stops in three steps: claiming, then running, then recording.
	claiming, running context.Context
	stopClaiming      context.CancelFunc
	stopRunning       context.CancelCauseFunc
	stopBeating       context.CancelFunc
	beats             sync.WaitGroup

	// tasks counts those that have not finished, and a claim that is under way.
	tasks           atomic.Int64
	leaving, hasRun atomic.Bool

	mu  sync.Mutex
	err error
}

func (w *Worker) newSet(claiming, running context.Context) *Set {
	s := &Set{worker: w}
	s.claiming, s.stopClaiming = context.WithCancel(claiming)
	s.running, s.stopRunning = context.WithCancelCause(running)
	return s
}

// start leaves those that have started as the members, also after an error.
func (s *Set) start(sources []Source) error {
	var beating context.Context
	beating, s.stopBeating = context.WithCancel(context.WithoutCancel(s.running))
	for _, source := range sources {
		if err := source.Start(s.claiming, s.running, s.worker.slots.wakeClaimer); err != nil {
			return err
		}
		s.members = append(s.members, &member{Source: source, set: s})
		s.beats.Go(func() {
			if err := heartbeat(beating, source); err != nil {
				s.Abort(err)
			}
		})
	}
	return nil
}

// heartbeat returns when ctx ends, or the source gives up.
func heartbeat(ctx context.Context, source Source) (err error) {
	for began := time.Now(); err == nil && timing.Sleep(ctx, HeartbeatInterval-time.Since(began)); {
		began = time.Now()
		err = source.Heartbeat(ctx)
	}
	return err
}

// Join starts more sources beside the worker's own, one of which must wait for this call in its Drain, as for [Set.Leave].
// Their errors end only them. They stop with the worker, unless they leave before.
func (w *Worker) Join(sources ...Source) (*Set, error) {
	s := w.newSet(w.own.claiming, w.own.running)
	err := s.start(sources)
	if err == nil && w.rearrange(func() { w.sets = append(w.sets, s) }) {
		w.slots.wakeClaimer()
		return s, nil
	}
	return nil, errors.Join(cmp.Or(err, context.Canceled), s.stop())
}

// Leave ends the set's claiming, waits for its tasks, and stops it as the worker would. It reports false, and
// the set claims again, if ctx ends before the tasks do, or if the worker is stopping and will see to it.
func (s *Set) Leave(ctx context.Context) (left bool, err error) {
	w := s.worker
	s.leaving.Store(true)
	timing.Until(ctx, leavePoll, func() bool { return s.tasks.Load() == 0 || w.own.claiming.Err() != nil })
	if s.tasks.Load() > 0 || !w.rearrange(func() { w.sets = slices.DeleteFunc(w.sets, func(other *Set) bool { return other == s }) }) {
		s.leaving.Store(false)
		return false, nil
	}
	return true, errors.Join(s.stop(), s.Err())
}

// stop is for a set that has no tasks and no turns.
func (s *Set) stop() error {
	s.stopClaiming()
	s.drain()
	return s.worker.close(s)
}

func (s *Set) drain() {
	for _, m := range s.members {
		m.Drain(s.running)
	}
}

// Abort ends the claiming and stops the running tasks, for a cause that may be nil.
func (s *Set) Abort(cause error) {
	s.fail(cause)
	s.stopRunning(attempt.ErrAborted)
}

func (s *Set) fail(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, cause)
	s.stopClaiming()
}

// Err returns why the set no longer claims, if that is a fault.
func (s *Set) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// HasRun reports that one of its tasks has started.
func (s *Set) HasRun() bool {
	return s.hasRun.Load()
}

// Used returns its slot time. While it has no work, that keeps up with the others'.
func (s *Set) Used() time.Duration {
	s.worker.slots.mu.Lock()
	defer s.worker.slots.mu.Unlock()
	return s.used
}

// Resume is for a site that is back to go on with a backlog. It keeps what it had used, and is not taken for a quiet one.
func (s *Set) Resume(used time.Duration) {
	s.worker.slots.mu.Lock()
	defer s.worker.slots.mu.Unlock()
	s.used, s.isResumed = used, true
}

// IsRunning reports that one of its tasks is in a slot.
func (s *Set) IsRunning() bool {
	s.worker.slots.mu.Lock()
	defer s.worker.slots.mu.Unlock()
	return slices.ContainsFunc(s.members, func(m *member) bool { return m.running > 0 })
}

// Idle returns for how long all its sources have had nothing to do, which may be zero.
func (s *Set) Idle() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	var latest time.Time
	for _, m := range s.members {
		if m.idleSince.IsZero() {
			return 0
		} else if m.idleSince.After(latest) {
			latest = m.idleSince
		}
	}
	return time.Since(latest)
}
