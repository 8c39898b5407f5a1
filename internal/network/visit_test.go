package network

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// stage is a network with no database, for tests in which no real time passes. It stands in for the watching, as the worker's own source.
type stage struct {
	idleSource
	*testing.T
	n    *Network
	log  bytes.Buffer
	stop func()

	mu                 sync.Mutex
	sites              []*fakeSite
	joined, mostJoined int
}

type idleSource struct{}

func (idleSource) Start(context.Context, context.Context, func()) error { return nil }
func (idleSource) Heartbeat(context.Context) error                      { return nil }
func (idleSource) Drain(context.Context)                                {}
func (idleSource) Close(context.Context) error                          { return nil }
func (idleSource) Claim(func() engine.Room) (engine.Batch, error) {
	return engine.Batch{Wait: time.Hour}, nil
}

// fakeSite is a site, its source, and each of its tasks. The stage's mutex guards it.
type fakeSite struct {
	stage           *stage
	m               *member
	takes, bootTime time.Duration
	wake            func()

	left, running, done, boots int
}

const (
	endless   = math.MaxInt
	quickBoot = 100 * time.Millisecond
	// bootTimeout is when a boot that hangs fails.
	bootTimeout = 2 * time.Minute
)

func newStage(t *testing.T, slots, extraSlots int) *stage {
	s := &stage{T: t}
	worker := engine.New(slots, s)
	if extraSlots > 0 {
		worker.AllowExtra(extraSlots)
	}
	s.n = New(Config{DB: &Tables{}, Boot: s.boot, Join: worker.Join, Slots: slots, ExtraSlots: extraSlots, Log: slog.New(slog.NewTextHandler(&s.log, nil))})
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- worker.Run(ctx, nil) }()
	s.stop = func() {
		cancel()
		require.NoError(t, <-ended)
	}
	return s
}

func (s *stage) Start(claiming, _ context.Context, _ func()) error {
	s.n.claiming = claiming
	s.n.background.Go(func() { timing.Every(claiming, lookInterval, s.look) })
	return nil
}

func (s *stage) Drain(ctx context.Context) {
	s.n.Drain(ctx)
}

func (s *stage) look() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.n.mu.Lock()
	defer s.n.mu.Unlock()
	for _, f := range s.sites {
		switch m := f.m; {
		case m.isBusy:
		case time.Now().After(m.settingsDueAt):
			s.n.begin(m, s.n.readSettings)
		case m.known != nil && f.left > 0:
			s.n.begin(m, func(m *member) { s.n.work(m, DueWork{Jobs: "1"}) })
		}
	}
}

func (s *stage) add(tasks int, takes, bootTime time.Duration) *fakeSite {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := len(s.sites)
	f := &fakeSite{stage: s, m: &member{ListedSite: ListedSite{ID: int64(id), Address: fmt.Sprint("site", id)}}, left: tasks, takes: takes, bootTime: bootTime}
	s.sites = append(s.sites, f)
	return f
}

// locked runs a look at the sites, or a change.
func (s *stage) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *stage) boot(ctx context.Context, which ListedSite, _ *site.Info) (*Booted, error) {
	s.mu.Lock()
	f := s.sites[which.ID]
	takes := f.bootTime
	f.boots++
	s.mu.Unlock()
	if !timing.Sleep(ctx, takes) || takes >= bootTimeout {
		return nil, errors.New("no boot")
	}
	return &Booted{Sources: []engine.Source{f}, Close: func() {}}, nil
}

func (f *fakeSite) Start(_, _ context.Context, wake func()) error {
	f.stage.locked(func() {
		f.stage.joined++
		f.wake, f.stage.mostJoined = wake, max(f.stage.mostJoined, f.stage.joined)
	})
	return nil
}

func (*fakeSite) Heartbeat(context.Context) error { return nil }
func (*fakeSite) Weight() engine.Weight           { return engine.Weight{} }

func (f *fakeSite) Drain(context.Context) {
	f.stage.locked(func() { assert.Zero(f.stage, f.running, "a site was let go under its tasks") })
}

func (f *fakeSite) Close(context.Context) error {
	f.stage.locked(func() { f.stage.joined-- })
	return nil
}

func (f *fakeSite) Claim(measure func() engine.Room) (engine.Batch, error) {
	room, batch := measure(), engine.Batch{Wait: time.Second}
	f.stage.locked(func() {
		for ; f.left > 0 && room.Take(f.Weight(), false); f.left, f.running = f.left-1, f.running+1 {
			batch.Tasks = append(batch.Tasks, f)
		}
	})
	batch.NeedsSlot = room.NeedsSlot
	return batch, nil
}

func (f *fakeSite) Run(context.Context) attempt.Result {
	time.Sleep(f.takes)
	return attempt.Result{Verdict: attempt.Succeeded}
}

func (f *fakeSite) Finish(_ context.Context, result attempt.Result) {
	f.stage.locked(func() {
		if f.running--; result.Verdict == attempt.NotStarted {
			f.left++
		} else {
			f.done++
		}
		f.wake()
	})
}

// assertServedWithin gives a site a task.
func (f *fakeSite) assertServedWithin(limit time.Duration) {
	f.stage.Helper()
	f.stage.locked(func() { f.left++ })
	time.Sleep(limit)
	f.stage.locked(func() { assert.Zero(f.stage, f.left) })
}

func TestMoreFloodedSitesThanPlacesGetLikeSlotTime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 2, 0)
		for range 3 {
			s.add(endless, 200*time.Millisecond, quickBoot)
			s.add(endless, 5*time.Second, quickBoot)
		}

		const span = 150 * time.Second
		time.Sleep(span)

		s.stop()
		for _, f := range s.sites {
			assert.InEpsilon(t, 2*span/6, time.Duration(f.done)*f.takes, 0.25, f.takes)
			assert.Less(t, time.Duration(f.boots)*quickBoot, span/slicePerBoot)
		}
		assert.Equal(t, 2+SpareSites, s.mostJoined)
	})
}

func TestQuietSiteWaitsNeitherForAPlaceNorForASlot(t *testing.T) {
	t.Parallel()
	for _, takes := range []time.Duration{300 * time.Millisecond, 10 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, 1, engine.ExtraSlots)
			quiet := s.add(0, 10*time.Millisecond, quickBoot)
			for range 9 {
				s.add(endless, takes, quickBoot)
			}
			time.Sleep(35 * time.Second) // until each has shown that it is not quiet

			for range 4 {
				quiet.assertServedWithin(2 * time.Second)
				time.Sleep(1300 * time.Millisecond)
			}
			s.stop()
		})
	}
}

func TestSiteStaysUnderALongTaskWhileOthersTakeTurns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 2, 0)
		long := s.add(1, 40*time.Second, quickBoot)
		time.Sleep(3 * time.Second)
		for range 5 {
			s.add(10, 500*time.Millisecond, quickBoot)
		}
		s.n.mu.Lock()
		long.m.settingsDueAt = time.Time{} // as after a change of its plugins
		s.n.mu.Unlock()

		time.Sleep(35 * time.Second)

		s.locked(func() {
			assert.Equal(t, []int{1, 2}, []int{long.running, long.boots})
			for _, f := range s.sites[1:] {
				assert.Equal(t, 10, f.done)
			}
		})
		s.stop()
	})
}

func TestSitesThatHangInTheirBootHoldUpNoOther(t *testing.T) {
	t.Parallel()
	for _, atFirst := range []time.Duration{bootTimeout, quickBoot} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, 1, 0)
			for range mostSlowBoots {
				s.add(0, time.Millisecond, atFirst)
			}
			time.Sleep(3 * time.Second)
			s.locked(func() {
				for _, f := range s.sites {
					f.left, f.bootTime = 1, bootTimeout
				}
			})
			time.Sleep(3 * time.Second)

			s.add(0, time.Millisecond, quickBoot).assertServedWithin(3 * time.Second)

			time.Sleep(hungBoot)
			s.stop()
			for id := range mostSlowBoots {
				assert.Equal(t, 1, strings.Count(s.log.String(), fmt.Sprint(`the other sites go on" site=site`, id)))
			}
		})
	}
}

func TestAnyNumberOfSitesThatAreKnownToHangHoldUpNoOther(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 1, 0)
		for range 8 {
			s.add(0, 0, bootTimeout)
		}
		time.Sleep(2*bootTimeout + 30*time.Second)

		s.add(0, time.Millisecond, quickBoot).assertServedWithin(3 * time.Second)
		s.stop()
	})
}

func TestSitesThatBootSlowlyAreServedWithinThePlaces(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 1, 0)
		for range 7 {
			s.add(4, time.Second, 7*time.Second)
		}

		time.Sleep(time.Minute)

		s.stop()
		for _, f := range s.sites {
			assert.Equal(t, 4, f.done)
		}
		assert.Equal(t, 1+SpareSites, s.mostJoined)
		assert.Equal(t, 1+SpareSites, s.n.places.free)
	})
}
