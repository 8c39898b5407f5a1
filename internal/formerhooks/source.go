package hooks

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const (
	pollInterval = time.Second
	// slotPatience is how long a hook that was taken waits for a slot, before it is left to others again.
	slotPatience = 500 * time.Millisecond
	// patience bounds a poll, and what a settlement can add to a stop.
	patience = 5 * time.Second
)

// step is how far the looking for hooks has come.
type step int

const (
	unknown step = iota
	due
	taking
	// These two have found nothing: in a poll, or in the Take that followed one.
	noneDue
	noneTaken
)

// Source implements engine.Source. Its tasks are all alike: each runs the next hook, and takes more if there is none.
// So the asking happens in a slot, where it holds up no other source and cannot lose its turn to one.
type Source struct {
	Config
	// kind is "event" or "action".
	kind      string
	scheduler Scheduler
	claiming  context.Context
	wake      func()
	timers    sync.WaitGroup
	// beating makes Drain wait for a Heartbeat.
	beating sync.Mutex

	mu    sync.Mutex
	ready []Hook
	// listed are the names in the last Take.
	listed map[string]bool
	// takes counts the times that ready was filled.
	takes int
	// tasks are those not yet finished, and unstarted those of them that have yet to get their hook.
	tasks, unstarted        int
	isUnsettled, isSettling bool
	last                    step
	pollAt                  time.Time
	trouble                 error
}

// New returns the source of a scheduler, whose hooks are of that kind in the log and the metrics.
func New(config Config, kind string, scheduler Scheduler) *Source {
	return &Source{Config: config, kind: kind, scheduler: scheduler}
}

// Start implements engine.Source.
func (s *Source) Start(claiming, _ context.Context, wake func()) error {
	s.claiming, s.wake = claiming, wake
	return nil
}

// Claim implements engine.Source.
func (s *Source) Claim(room func() engine.Room) (engine.Batch, error) {
	batch := engine.Batch{Wait: pollInterval}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Flush && s.trouble != nil {
		return batch, s.trouble
	}
	// Whatever else has run may have scheduled something, so a flush looks once more when all is quiet.
	mayEnd := s.Flush && s.tasks == 0 && !s.isSettling && s.last >= noneDue && room().Empty
	if len(s.ready) == 0 && s.last != due && s.last != taking && (mayEnd || time.Now().After(s.pollAt)) {
		if isDue := s.poll(); !isDue {
			s.last = noneDue
		} else if !mayEnd || s.last != noneTaken {
			s.last = due
		}
		batch.Done = mayEnd && s.last != due && s.trouble == nil
	}
	if wait := time.Until(s.pollAt); wait > 0 {
		batch.Wait = wait
	}
	wanted := len(s.ready) - s.unstarted
	if s.last == due {
		wanted = 1
	}
	if wanted <= 0 || s.PHP.InMaintenance() {
		return batch, nil
	}

	idle := room().IdleForPHP()
	for range min(wanted, idle) {
		batch.Tasks = append(batch.Tasks, &task{Source: s, isTaker: s.last == due})
		if s.tasks, s.unstarted = s.tasks+1, s.unstarted+1; s.last == due {
			s.last = taking
		}
	}
	batch.NeedsSlot = wanted > idle
	return batch, nil
}

// poll lets go of the mutex while it waits for the database.
func (s *Source) poll() bool {
	s.pollAt = time.Now().Add(pollInterval)
	s.mu.Unlock()
	defer s.mu.Lock()
	ctx, cancel := context.WithTimeout(s.claiming, patience)
	defer cancel()
	isDue, err := s.scheduler.Due(ctx)
	if !isDue { // or else the Take shows whether all is well
		s.report(err)
	}
	return isDue
}

// take fills ready. It does not end with the claiming, since an answer that is cut off would strand what it names.
func (s *Source) take(ctx context.Context) {
	hooks, err := s.scheduler.Take(ctx)
	s.report(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(hooks) == 0 {
		s.last = noneTaken
		return
	}
	s.ready, s.last, s.pollAt = hooks, unknown, time.Time{} // there may be more
	s.listed = map[string]bool{}
	for _, hook := range hooks {
		s.listed[hook.Name] = true
	}
	s.takes++
	takes := s.takes
	s.timers.Go(func() {
		timing.Sleep(s.claiming, slotPatience)
		s.handBack(takes)
	})
}

// hasMore reports whether a hook of that name is ready, or may come with the next Take.
func (s *Source) hasMore(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.claiming.Err() == nil && s.listed[name] &&
		(s.last < noneDue || slices.ContainsFunc(s.ready, func(hook Hook) bool { return hook.Name == name }))
}

// handBack gives up what is left of that Take.
func (s *Source) handBack(takes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.takes == takes && len(s.ready) > 0 {
		for _, hook := range s.ready {
			s.scheduler.End(hook, attempt.Result{Verdict: attempt.NotStarted})
		}
		s.ready = nil
		s.settle()
	}
}

// settle lets go of the mutex while it waits for PHP. It goes on during a stop, which is when it matters most.
func (s *Source) settle() {
	if s.isUnsettled = true; s.isSettling {
		return // that call goes round again, so that no second slot waits here
	}
	var err error
	for s.isSettling = true; s.isUnsettled && err == nil; s.isUnsettled = s.isUnsettled || err != nil {
		s.isUnsettled = false
		s.mu.Unlock()
		ctx, cancel := timing.Outlast(s.claiming, patience) // until a stop, a slow boot or a full pool is no failure
		if err = s.scheduler.Settle(ctx); err != nil {
			s.report(err)
		}
		cancel()
		s.mu.Lock()
	}
	if s.isSettling = false; s.last >= noneDue {
		s.last = unknown // what has been freed is due again
	}
}

// report logs the beginning and the end of a trouble. Nil says that all is well.
func (s *Source) report(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.claiming.Err() != nil:
	case err != nil && s.trouble == nil:
		if s.trouble = fmt.Errorf("cannot run %ss: %w", s.kind, err); !s.Flush {
			s.Log.Error(s.kind+"s wait until this is mended", "error", err)
		}
	case err == nil && s.trouble != nil && !s.Flush:
		s.trouble = nil
		s.Log.Info(s.kind + "s run again")
	}
}

// Heartbeat implements engine.Source. It settles what has failed before, or has come up while a hook runs.
func (s *Source) Heartbeat(context.Context) error {
	s.beating.Lock()
	defer s.beating.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settle()
	return nil
}

// Drain implements engine.Source. The site's PHP must still be open.
func (s *Source) Drain(ctx context.Context) {
	s.timers.Wait()
	_ = s.Heartbeat(ctx) // it has no error
}

// Close implements engine.Source.
func (s *Source) Close(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isUnsettled {
		s.Log.Warn("some " + s.kind + "s stay claimed until the site's own cleanup finds them")
	}
	return nil
}
