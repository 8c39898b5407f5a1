package hooks

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// Config is a site, and how it is to be worked.
type Config struct {
	PHP   PHP
	DB    *database.DB
	Fleet *fleet.Membership
	// HasQueue reports that the site's jobs are worked too. Their source then dismisses dead workers.
	HasQueue bool
	// Flush makes the source done when nothing can start.
	Flush bool
	// Ran, if set, is told of each run, from any goroutine.
	Ran func(kind, hook string, failed bool, duration time.Duration)
	Log *slog.Logger
}

// Source implements engine.Source. Each of its tasks is the next run of a claim.
type Source struct {
	Config
	kind      history.Kind
	scheduler Scheduler
	claiming  context.Context
	wake      func()
	startedAt time.Time
	// admission belongs to Claim.
	admission *admission.Admission
	recorder  recorder
	missing   missingPlugins
	logged    timing.Throttle

	// suspects are the claims in this worker's name that it did not hold when it last recovered.
	recovering sync.Mutex
	suspects   map[int64]bool

	looking sync.Mutex
	lookNow chan struct{}
	// hasLooked keeps a network from taking the site for idle before then.
	hasLooked atomic.Bool
	// releases are the goroutines that each release a claim.
	releases    sync.WaitGroup
	helpers     sync.WaitGroup
	stopHelpers context.CancelFunc

	// mu is never held while the database or PHP is asked.
	mu      sync.Mutex
	agenda  agenda
	shares  shares
	listing Listing
	rules   admission.HookRules
	// claims are those not yet released, and ended the decisions of those that have been since the last round.
	claims []*Claim
	ended  []admission.Decision
	// unended counts the runs whose processes have yet to end.
	unended int
	// roundAt is when a round may next find something. wantsSlot reports that the last one left work for want of a slot.
	roundAt   time.Time
	wantsSlot bool
	// restUntil and restFor hold all hooks, after PHP could not fire one.
	restUntil time.Time
	restFor   string
	// hasDeadClaims reports claims of silent workers, which are inherited once this one may judge.
	hasDeadClaims bool
	troubles      map[activity]error
	totals        Totals
}

// activity is something that can go wrong, and be mended, by itself.
type activity int

const (
	beating activity = iota
	looking
	claiming
	firing
	releasing
)

// Totals count the runs that have ended.
type Totals struct {
	Succeeded, Failed int64
}

// Plus adds them up.
func (t Totals) Plus(other Totals) Totals {
	return Totals{t.Succeeded + other.Succeeded, t.Failed + other.Failed}
}

// New returns the source of a scheduler.
func New(config Config, kind history.Kind, scheduler Scheduler) *Source {
	config.DB = config.DB.Reserved()
	return &Source{
		Config: config, kind: kind, scheduler: scheduler, admission: admission.ForHooks(config.DB, string(kind), config.Log),
		recorder: recorder{db: config.DB}, missing: missingPlugins{db: config.DB, log: config.Log.With("kind", kind)},
		lookNow: make(chan struct{}, 1), agenda: agenda{}, listing: Listing{GroupPlaces: 1}, troubles: map[activity]error{},
	}
}

// Kind says whether it runs events or actions.
func (s *Source) Kind() history.Kind {
	return s.kind
}

// Start implements engine.Source.
func (s *Source) Start(claiming, _ context.Context, wake func()) error {
	s.claiming, s.wake, s.startedAt = claiming, wake, time.Now()
	if err := cmp.Or(s.Fleet.Beat(claiming), s.advertise(claiming), s.missing.load(claiming)); err != nil {
		return err
	}
	var untilDrained context.Context
	untilDrained, s.stopHelpers = context.WithCancel(context.WithoutCancel(claiming))
	s.helpers.Go(func() {
		for ; claiming.Err() == nil; s.awaitNextLook() {
			s.look()
			s.hasLooked.Store(true)
		}
		s.announceStop(untilDrained)
	})
	s.helpers.Go(func() { timing.Every(untilDrained, writeInterval, func() { s.tidy(untilDrained) }) })
	s.helpers.Go(func() { timing.Every(untilDrained, lookInterval, func() { s.upkeep(untilDrained) }) })
	s.helpers.Go(func() {
		timing.Every(untilDrained, lookInterval, func() { s.warn(untilDrained, s.scheduler.Upkeep(untilDrained)) })
	})
	return nil
}

func (s *Source) awaitNextLook() {
	select {
	case <-s.lookNow:
	case <-time.After(lookInterval):
	case <-s.claiming.Done():
	}
}

// look brings the agenda up to date.
func (s *Source) look() {
	if s.PHP.InMaintenance() {
		return
	}
	s.looking.Lock()
	defer s.looking.Unlock()
	began := time.Now()
	listing, err := s.scheduler.Look(s.claiming)
	var retries []*history.Run
	if err == nil {
		retries, err = dueRetries(s.claiming, s.DB, s.kind)
	}
	if s.report(looking, err); err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.agenda.update(listing, retries, began)
	if listing.Backlogs, s.roundAt = nil, (time.Time{}); len(s.agenda) > 0 {
		s.wake()
	}
	s.listing = listing
}

// announceStop says what a stop waits for, since that may take long.
func (s *Source) announceStop(ctx context.Context) {
	timing.Sleep(ctx, lookInterval)
	timing.Every(ctx, 30*time.Second, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, c := range s.claims {
			if c.hasTask {
				s.Log.Info("waiting for an "+string(s.kind)+" to end, since nothing would repeat it; a second signal cuts it short",
					"hook", c.hook, "running_for", time.Since(c.taskBegan).Round(time.Second))
			}
		}
	})
}

// report logs the beginning and the end of a trouble. Nil says that all is well.
func (s *Source) report(what activity, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch hadTrouble := len(s.troubles) > 0; {
	case s.claiming.Err() != nil:
	case err != nil:
		if s.troubles[what] = err; !hadTrouble && !s.Flush {
			s.Log.Error(string(s.kind)+"s wait until this is mended", "error", err)
		}
	case !s.Flush: // whose Claim returns it
		if delete(s.troubles, what); hadTrouble && len(s.troubles) == 0 {
			s.Log.Info(string(s.kind) + "s run again")
		}
	}
}

// trouble needs the mutex.
func (s *Source) trouble() error {
	if len(s.troubles) == 0 {
		return nil
	}
	return fmt.Errorf("cannot run %ss: %w", s.kind, s.troubles[slices.Min(slices.Collect(maps.Keys(s.troubles)))])
}

// warn is for what holds up no work.
func (s *Source) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && s.Fleet.ReachesDatabase() && s.logged.Allows(err.Error(), 10*time.Minute) {
		s.Log.Warn("the upkeep of "+string(s.kind)+"s failed", "error", err)
	}
}

// Heartbeat implements engine.Source.
func (s *Source) Heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := s.Fleet.Beat(ctx)
	if err == nil {
		err = s.advertise(ctx)
	}
	if err == nil || !s.Fleet.MayClaim() {
		s.report(beating, err)
	}
	return nil
}

func (s *Source) advertise(ctx context.Context) error {
	s.mu.Lock()
	ability := fleet.HookAbility{GroupPlaces: s.listing.GroupPlaces}
	if err := s.trouble(); err != nil {
		ability.Problem = err.Error()
	} else if time.Since(s.restUntil) < lookInterval {
		ability.Problem = fmt.Sprintf("%ss wait for %s", s.kind, s.restFor)
	}
	s.mu.Unlock()
	if s.PHP.InMaintenance() {
		ability.Problem = fmt.Sprintf("%ss wait for %s", s.kind, maintenance)
	}
	return s.Fleet.Advertise(ctx, func(abilities *fleet.Abilities) {
		if abilities.Hooks == nil {
			abilities.Hooks = map[string]fleet.HookAbility{}
		}
		abilities.Hooks[string(s.kind)] = ability
	})
}

// Drain implements engine.Source. The site's PHP must still be open.
func (s *Source) Drain(context.Context) {
	s.releaseIdle()
	timing.Until(context.Background(), time.Millisecond, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.claims)+s.unended == 0
	})
	s.stopHelpers()
	s.helpers.Wait()
	s.releases.Wait()
}

// Close implements engine.Source.
func (s *Source) Close(ctx context.Context) error {
	if err := s.recorder.write(ctx); err != nil {
		s.Fleet.Stay()
		return err
	}
	s.warn(ctx, s.recorder.trim(ctx))
	return nil
}

// Waiting is due work that has not started.
type Waiting struct {
	Hook  string
	Count int
	// For is what it waits for, as a phrase.
	For string
}

// Summary returns what the source has run, and what it has left.
func (s *Source) Summary() (totals Totals, waiting []Waiting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.agenda {
		if len(b.entries) > 0 {
			waiting = append(waiting, Waiting{b.hook, len(b.entries), b.waits.current})
		}
	}
	slices.SortFunc(waiting, func(a, b Waiting) int { return strings.Compare(a.Hook, b.Hook) })
	return s.totals, waiting
}
