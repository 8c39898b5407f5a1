// Package engine takes tasks from sources, shares a fixed number of slots among them, keeps
// the sources' heartbeats going, and stops in an order that loses nothing. It knows no site and no table.
package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// Worker runs the tasks of its sources.
type Worker struct {
	sources []Source
	slots   *slots
	// own is the set of those sources. The worker stops with it.
	own *Set
	// batches counts the claims that have given it tasks, and belongs to the claiming.
	batches int

	mu sync.Mutex
	// sets are own and those that have joined.
	sets []*Set
	// overruns are the tasks whose handlers go on although they were told to stop.
	overruns map[queued]attempt.Result
}

// New returns a worker that runs at most slots tasks at once, but for [Worker.AllowExtra].
func New(slots int, sources ...Source) *Worker {
	w := &Worker{sources: sources, overruns: map[queued]attempt.Result{}}
	w.slots = newSlots(slots, w.attempt)
	return w
}

// Slots returns how many slots are in use, and how many there are without the extra ones. It may be called from any goroutine.
func (w *Worker) Slots() (busy, all int) {
	w.slots.mu.Lock()
	defer w.slots.mu.Unlock()
	return w.slots.running, w.slots.size
}

// LimitPHP says how many of the slots the tasks that need PHP may take, of all sources together. It may be called from any goroutine.
func (w *Worker) LimitPHP(slots int) {
	w.slots.phpSlots.Store(int64(slots))
}

// AllowExtra gives the worker its [ExtraSlots], and says how many of them those tasks may take. It may be called from any goroutine.
func (w *Worker) AllowExtra(forPHP int) {
	w.slots.phpExtra.Store(int64(forPHP))
	w.slots.hasExtra.Store(true)
}

// Run works until ctx ends or the sources are done. Before it returns, the running tasks have finished, the others
// are handed back and all results are recorded. Closing abort stops the running tasks and hands them back too.
func (w *Worker) Run(ctx context.Context, abort <-chan struct{}) error {
	own := w.newSet(ctx, context.WithoutCancel(ctx))
	w.own, w.sets = own, []*Set{own}
	var aborting sync.WaitGroup
	defer aborting.Wait()
	aborting.Go(func() {
		select {
		case <-abort:
			own.Abort(nil)
		case <-own.running.Done():
		}
	})
	if err := own.start(w.sources); err != nil {
		own.fail(err)
	}
	w.claimUntilDone()

	own.stopClaiming()
	w.handBackAll()
	w.slots.busy.Wait()
	sets := w.currentSets()
	var draining sync.WaitGroup
	for _, s := range sets {
		draining.Go(s.drain)
	}
	draining.Wait()
	closeErr := w.close(sets...)
	return errors.Join(own.Err(), closeErr)
}

func (w *Worker) currentSets() []*Set {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.sets)
}

func (w *Worker) members() (members []*member) {
	for _, s := range w.currentSets() {
		members = append(members, s.members...)
	}
	return members
}

// rearrange changes the sets, unless the worker is stopping them.
func (w *Worker) rearrange(change func()) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.own.claiming.Err() != nil {
		return false
	}
	change()
	return true
}

// claimUntilDone asks the sources in turn, each for what fits its share of the slots.
func (w *Worker) claimUntilDone() {
	for w.own.claiming.Err() == nil {
		members := w.members()
		for _, m := range members {
			m.last.Tasks, m.last.NeedsSlot = nil, w.handBack(m, prefetchPatience) || m.last.NeedsSlot
		}
		w.slots.divide(members)
		w.slots.sortByTurn(members)
		wait := prefetchPatience / 4 // to see in time that it is up
		for _, m := range members {
			neededSlot := m.last.NeedsSlot
			if w.claim(m, members) {
				wait = min(wait, m.last.Wait)
			}
			if len(m.last.Tasks) > 0 || m.last.NeedsSlot != neededSlot {
				w.slots.divide(members)
			}
		}
		if w.isDone() {
			return
		}
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-w.slots.wake:
			case <-w.own.claiming.Done():
			}
		}
	}
}

// close comes last, and is quick: an overrun ends only with the process, and its job may run elsewhere from here on.
func (w *Worker) close(sets ...*Set) error {
	for _, s := range sets {
		s.stopBeating()
		s.beats.Wait()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.own.running), closeTimeout)
	defer cancel()
	w.abandonOverruns(ctx, sets)
	var errs []error
	for _, s := range sets {
		defer s.stopRunning(nil)
		for _, m := range s.members {
			errs = append(errs, m.Close(ctx))
		}
	}
	return errors.Join(errs...)
}
