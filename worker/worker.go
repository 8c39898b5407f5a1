// Package worker is the engine. It takes tasks from sources, runs them in a fixed number of slots, keeps
// the sources' heartbeats going, and stops in an order that loses nothing. It knows no site and no table.
//
// It is of no use outside this module: see app.Main.
package worker

import (
	"cmp"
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
	// A worker stops in three steps: claiming, then running, then recording.
	claiming, running context.Context

	mu sync.Mutex
	// overruns are the tasks whose handlers go on although they were told to stop.
	overruns map[Task]attempt.Result
}

// New returns a worker that runs at most slots tasks at once.
func New(slots int, sources ...Source) *Worker {
	w := &Worker{sources: sources, overruns: map[Task]attempt.Result{}}
	w.slots = newSlots(slots, w.attempt)
	return w
}

// Slots returns how many slots are in use, and how many there are. It may be called from any goroutine.
func (w *Worker) Slots() (busy, all int) {
	return w.slots.size - w.slots.room().Idle, w.slots.size
}

// Run works until ctx ends or the sources are done. Before it returns, the running tasks have finished, the others
// are handed back and all results are recorded. Closing abort stops the running tasks and hands them back too.
func (w *Worker) Run(ctx context.Context, abort <-chan struct{}) error {
	running, stopRunning := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stopRunning(nil)
	claiming, stopClaiming := context.WithCancel(ctx)
	defer stopClaiming()
	w.claiming, w.running = claiming, running
	stopAll := func() {
		stopClaiming()
		stopRunning(attempt.ErrAborted)
	}

	beating, stopBeating := context.WithCancel(context.WithoutCancel(ctx))
	defer stopBeating()
	var background sync.WaitGroup
	background.Go(func() {
		select {
		case <-abort:
			stopAll()
		case <-beating.Done():
		}
	})
	var err error
	var started []Source
	heartbeatErrs := make([]error, len(w.sources))
	for i, source := range w.sources {
		if err = source.Start(claiming, running, w.slots.wakeClaimer); err != nil {
			break
		}
		started = append(started, source)
		background.Go(func() {
			if heartbeatErrs[i] = heartbeat(beating, source); heartbeatErrs[i] != nil {
				stopAll()
			}
		})
	}
	if err == nil {
		err = w.claimUntilDone()
	}

	stopClaiming()
	w.handBack(0)
	w.slots.busy.Wait()
	for _, source := range started {
		source.Drain(running)
	}
	stopBeating()
	background.Wait()
	closeErr := w.close(started)
	return errors.Join(cmp.Or(cmp.Or(heartbeatErrs...), err), closeErr)
}

// claimUntilDone asks the sources in turn. A pass starts after the one that last got room, so that none gets it all.
func (w *Worker) claimUntilDone() error {
	last := make([]Batch, len(w.sources))
	for next := 0; w.claiming.Err() == nil; {
		handedBack := w.handBack(prefetchPatience)
		wait := prefetchPatience / 4 // to see in time that it is up
		first := next
		for turn := range w.sources {
			i := (first + turn) % len(w.sources)
			last[i] = Batch{NeedsSlot: last[i].NeedsSlot || handedBack}
			if !w.slots.worthClaiming(last[i].NeedsSlot) {
				continue
			}
			batch, err := w.sources[i].Claim(w.slots.room)
			w.slots.add(batch.Tasks)
			if err != nil {
				return err
			}
			if len(batch.Tasks) > 0 {
				next = i + 1
			}
			last[i], wait = batch, min(wait, batch.Wait)
		}
		if !slices.ContainsFunc(last, func(b Batch) bool { return !b.Done }) {
			return nil
		}
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-w.slots.wake:
			case <-w.claiming.Done():
			}
		}
	}
	return nil
}

// heartbeat returns when ctx ends, or the source gives up.
func heartbeat(ctx context.Context, source Source) error {
	ticker := time.NewTicker(HeartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		if err := source.Heartbeat(ctx); err != nil {
			return err
		}
	}
}

// close comes last, and is quick: an overrun ends only with the process, and its job may run elsewhere from here on.
func (w *Worker) close(sources []Source) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.running), closeTimeout)
	defer cancel()
	w.abandonOverruns(ctx)
	var errs []error
	for _, source := range sources {
		errs = append(errs, source.Close(ctx))
	}
	return errors.Join(errs...)
}
