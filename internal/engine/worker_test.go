package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// list is a source of tasks that take the given times. It notes all that happens to it.
type list struct {
	pending      []time.Duration
	pace         Pace
	heartbeatErr error
	// deaf makes its tasks ignore their contexts.
	deaf bool

	mu     sync.Mutex
	open   int
	events []string
}

func (l *list) note(event string, opened int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events, l.open = append(l.events, event), l.open+opened
}

func (l *list) count(event string) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(l.events), func(e string) bool { return e != event }))
}

func (*list) Start(context.Context, context.Context, func()) error { return nil }
func (l *list) Heartbeat(context.Context) error                    { l.note("heartbeat", 0); return l.heartbeatErr }
func (l *list) Drain(context.Context)                              { l.note("drain", 0) }
func (l *list) Close(context.Context) error                        { l.note("close", 0); return nil }

func (l *list) Claim(measure func() Room) (batch Batch, _ error) {
	room := measure()
	for len(l.pending) > 0 && room.Take(l.pace.Weight(), true) {
		batch.Tasks, l.pending = append(batch.Tasks, &item{l, l.pending[0], l.pace.Weight()}), l.pending[1:]
		l.note("claim", 1)
	}
	if len(l.pending) == 0 {
		batch.Wait, batch.Done = time.Second, room.Empty && len(batch.Tasks) == 0
	}
	batch.NeedsSlot = room.NeedsSlot
	return batch, nil
}

type item struct {
	list   *list
	takes  time.Duration
	weight Weight
}

func (i *item) Weight() Weight { return i.weight }

func (i *item) Run(ctx context.Context) attempt.Result {
	if i.list.deaf {
		return attempt.Result{Verdict: attempt.Failed, Overrun: func() attempt.Result {
			time.Sleep(i.takes)
			return attempt.Result{Verdict: attempt.Succeeded}
		}}
	}
	select {
	case <-time.After(i.takes):
		i.list.pace.Observe(i.takes)
		return attempt.Result{Verdict: attempt.Succeeded}
	case <-ctx.Done():
		return attempt.Result{Verdict: attempt.Failed}
	}
}

func (i *item) Finish(_ context.Context, result attempt.Result) {
	i.list.note(map[attempt.Verdict]string{attempt.Succeeded: "done", attempt.NotStarted: "back", attempt.Failed: "failed"}[result.Verdict], -1)
}

func times(n int, each time.Duration) []time.Duration {
	return slices.Repeat([]time.Duration{each}, n)
}

// start runs a worker, and returns a function that waits for its end.
func start(ctx context.Context, w *Worker, abort <-chan struct{}) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- w.Run(ctx, abort) }()
	return func() error { return <-done }
}

func TestSlowTasksFillTheSlotsAndNoneIsPrefetched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &list{pending: times(12, time.Second)}
		w := New(4, source)
		wait := start(t.Context(), w, nil)

		time.Sleep(1500 * time.Millisecond)
		busy, all := w.Slots()
		assert.Equal(t, []int{4, 4, 8}, []int{busy, all, source.count("claim")})

		require.NoError(t, wait())
		assert.Equal(t, 12, source.count("done"))
	})
}

func TestQuickTasksArePrefetchedAndHandedBackBehindSlowOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &list{pending: slices.Concat(times(100, time.Millisecond), times(2, time.Minute), times(10, time.Millisecond))}
		wait := start(t.Context(), New(2, source), nil)

		time.Sleep(time.Second)

		assert.Equal(t, []int{100, 10}, []int{source.count("done"), source.count("back")})
		require.NoError(t, wait())
	})
}

func TestSourceWithABacklogDoesNotStarveAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy, quiet := &list{pending: times(1000, time.Second)}, &list{pending: times(1, time.Second)}
		wait := start(t.Context(), New(1, busy, quiet), nil)

		time.Sleep(3500 * time.Millisecond)

		assert.Equal(t, 1, quiet.count("done"))
		require.NoError(t, wait())
	})
}

func TestStopLetsRunningTasksFinishUnderAHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &list{pending: times(5, HeartbeatInterval+time.Second)}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()

		require.NoError(t, New(1, source).Run(ctx, nil))

		assert.Equal(t, []string{"claim", "heartbeat", "done", "drain", "close"}, source.events)
	})
}

func TestAbortAndAFailedHeartbeatHandRunningTasksBack(t *testing.T) {
	for name, heartbeatErr := range map[string]error{"abort": nil, "heartbeat": errors.New("gone")} {
		synctest.Test(t, func(t *testing.T) {
			source := &list{pending: times(5, time.Hour), heartbeatErr: heartbeatErr}
			abort := make(chan struct{})
			wait := start(t.Context(), New(2, source), abort)
			time.Sleep(time.Minute)
			close(abort)

			require.ErrorIs(t, wait(), heartbeatErr, name)
			assert.Equal(t, []int{2, 2, 0}, []int{source.count("claim"), source.count("back"), source.open}, name)
		})
	}
}

func TestOverrunGivesUpItsSlotAndIsFinishedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &list{pending: []time.Duration{time.Minute, time.Millisecond}, deaf: true}
		w := New(1, source, &list{pending: times(3, HeartbeatInterval/4)})

		require.NoError(t, w.Run(t.Context(), nil))
		time.Sleep(time.Hour)

		assert.Equal(t, []string{"claim", "claim", "done", "drain", "failed", "close"}, source.events)
	})
}

// host is a source with no work, which keeps its worker going.
type host struct{ list }

func (*host) Claim(func() Room) (Batch, error) { return Batch{Wait: time.Second}, nil }

// startHost returns a running worker, and a function that stops it.
func startHost(t *testing.T, slots int) (*Worker, func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	w := New(slots, &host{})
	wait := start(ctx, w, nil)
	synctest.Wait()
	return w, func() error {
		cancel()
		return wait()
	}
}

func join(t *testing.T, w *Worker, source Source) *Set {
	set, err := w.Join(source)
	require.NoError(t, err)
	return set
}

func TestTaskThatNeedsASlotGetsOneBesidePrefetchedOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 4)
		join(t, w, &list{pending: times(50_000, time.Millisecond)})
		time.Sleep(time.Second)
		quiet := &list{pending: times(1, time.Millisecond)}
		join(t, w, quiet)

		time.Sleep(200 * time.Millisecond)

		assert.Equal(t, 1, quiet.count("done"))
		require.NoError(t, stop())
	})
}

// loner wants the worker to itself until its tasks are done.
type loner struct{ list }

func (l *loner) Claim(room func() Room) (batch Batch, _ error) {
	if batch.Wait = time.Second; room().Empty {
		batch, _ = l.list.Claim(room)
	}
	batch.Alone = l.count("done") == 0
	return batch, nil
}

func TestSourceThatWantsToBeAloneHoldsAllOthersBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 4)
		other, alone := &list{pending: times(100, time.Second)}, &loner{list{pending: times(1, time.Minute)}}
		join(t, w, other)
		time.Sleep(time.Second / 2)
		join(t, w, alone)

		time.Sleep(time.Minute)
		assert.Equal(t, 1, alone.count("claim"))
		assert.LessOrEqual(t, other.count("claim"), 8)

		time.Sleep(time.Minute)
		assert.Equal(t, 100, other.count("done"))
		require.NoError(t, stop())
	})
}

func TestSetLeavesOnlyOnceItsTasksHaveFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 1)
		source := &list{pending: times(5, 900*time.Millisecond)}
		set := join(t, w, source)
		synctest.Wait()

		soon, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		left, err := set.Leave(soon)
		require.NoError(t, err)
		assert.False(t, left)

		time.Sleep(time.Second)
		left, err = set.Leave(t.Context())
		require.NoError(t, err)
		assert.True(t, left)
		require.NoError(t, stop())
		assert.Equal(t, []string{"claim", "done", "claim", "done", "drain", "close"}, source.events)
	})
}

func TestSetStopsWithTheWorkerAndItsFaultEndsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 2)
		gone := errors.New("gone")
		sound, faulty := &list{pending: times(1, 3*time.Second)}, &list{pending: times(1, time.Hour), heartbeatErr: gone}
		join(t, w, sound)
		set := join(t, w, faulty)
		time.Sleep(HeartbeatInterval + time.Second/2)
		require.ErrorIs(t, set.Err(), gone)

		require.NoError(t, stop())

		assert.Equal(t, []string{"claim", "heartbeat", "done", "drain", "close"}, sound.events)
		assert.Equal(t, []string{"claim", "heartbeat", "back", "drain", "close"}, faulty.events)
		_, err := w.Join(&list{})
		assert.ErrorIs(t, err, context.Canceled)
	})
}

// stuck is a source whose claims each wait for so long, as for a locked table.
type stuck struct {
	Source
	wait time.Duration
}

func (s stuck) Claim(room func() Room) (Batch, error) {
	batch, err := s.Source.Claim(room)
	time.Sleep(s.wait)
	return batch, err
}

func TestSourceWhoseClaimsHangHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late, sound := &list{pending: times(1, time.Second)}, &list{pending: times(100, 100*time.Millisecond)}
		wait := start(t.Context(), New(2, stuck{late, 5 * time.Second}, sound), nil)

		time.Sleep(7 * time.Second)

		assert.Equal(t, 100, sound.count("done"))
		require.NoError(t, wait())
		assert.Equal(t, 1, late.count("done"))
	})
}

func TestSlowSourcesComeToAnEndTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := &list{pending: times(3, time.Second)}, &list{pending: times(3, time.Second)}
		require.NoError(t, New(8, stuck{a, time.Second}, stuck{b, 1700 * time.Millisecond}).Run(t.Context(), nil))
		assert.Equal(t, []int{3, 3}, []int{a.count("done"), b.count("done")})
	})
}

func TestLateClaimIsHandedBackIfItsTaskWouldNotBeAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 4)
		alone := &loner{list{pending: times(1, time.Second)}}
		join(t, w, stuck{alone, 5 * time.Second})
		time.Sleep(time.Second)
		join(t, w, &list{pending: times(1, time.Minute)})

		time.Sleep(10 * time.Second)

		assert.Equal(t, []int{1, 0}, []int{alone.count("back"), alone.count("done")})
		require.NoError(t, stop())
	})
}

func TestStopWaitsForALateClaimAndHandsItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, stop := startHost(t, 1)
		late := &list{pending: times(1, time.Second)}
		join(t, w, stuck{late, time.Second})
		time.Sleep(time.Second / 2)

		require.NoError(t, stop())

		assert.Equal(t, []string{"claim", "back", "drain", "close"}, late.events)
	})
}
