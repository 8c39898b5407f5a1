package hooks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// memory is a scheduler and its site. What did not start is due again once it is settled.
type memory struct {
	PHP
	run    func(context.Context)
	settle func()

	mu                       sync.Mutex
	due, unsettled           []Hook
	takes, held, ran, denied int
	takeErr                  error
}

func newMemory(hooks int) *memory {
	m := &memory{run: func(context.Context) {}, settle: func() {}}
	for i := range hooks {
		m.due = append(m.due, Hook{ID: fmt.Sprint(i)})
	}
	return m
}

func (m *memory) locked(do func() bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return do()
}

func (m *memory) InMaintenance() bool { return false }

func (m *memory) Due(context.Context) (bool, error) {
	return m.locked(func() bool { return len(m.due) > 0 }), nil
}

func (m *memory) Take(context.Context) (taken []Hook, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.takes++; m.takeErr == nil {
		n := min(len(m.due), 25)
		taken, m.due, m.held = m.due[:n:n], m.due[n:], m.held+n
	}
	return taken, m.takeErr
}

func (m *memory) Run(ctx context.Context, _ Hook) attempt.Result {
	m.run(ctx)
	return attempt.Result{Verdict: attempt.Succeeded}
}

func (m *memory) End(hook Hook, result attempt.Result) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.held--; result.Verdict == attempt.NotStarted {
		m.unsettled = append(m.unsettled, hook)
	} else {
		m.ran++
	}
}

func (m *memory) Settle(context.Context) error {
	m.settle()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.unsettled) > 0 && m.denied > 0 {
		m.denied--
		return errors.New("the database is away")
	}
	m.due, m.unsettled = append(m.due, m.unsettled...), nil
	return nil
}

func (m *memory) source(flush bool) *Source {
	return New(Config{PHP: m, Flush: flush, Log: slog.New(slog.DiscardHandler)}, "action", m)
}

func TestFlushRunsWhatAnotherSourceSchedules(t *testing.T) {
	first, second := newMemory(1000), newMemory(0)
	first.run = func(context.Context) {
		second.locked(func() bool { second.due = append(second.due, Hook{}); return true })
	}
	require.NoError(t, engine.New(4, second.source(true), first.source(true)).Run(t.Context(), nil))
	assert.Equal(t, []int{1000, 1000, 0, 0}, []int{first.ran, second.ran, first.held, second.held})
}

func TestFlushAsksPHPOnlyForWhatIsDueAndEndsOnAnError(t *testing.T) {
	idle, broken := newMemory(0), newMemory(1)
	require.NoError(t, engine.New(1, idle.source(true)).Run(t.Context(), nil))
	assert.Zero(t, idle.takes)
	broken.takeErr = errors.New("no boot")
	require.EqualError(t, engine.New(1, broken.source(true)).Run(t.Context(), nil), "cannot run actions: no boot")
}

func TestHooksBehindASlowOneAreFreedAfterAnOutage(t *testing.T) {
	m, abort, stopped := newMemory(10), make(chan struct{}), make(chan error)
	m.run, m.denied = func(ctx context.Context) { <-ctx.Done() }, 1
	go func() { stopped <- engine.New(1, m.source(false)).Run(t.Context(), abort) }()
	rigtest.WaitFor(t, "the others to be freed", func() bool { return m.locked(func() bool { return len(m.due) == 9 }) })
	close(abort)
	require.NoError(t, <-stopped)
	assert.Zero(t, m.held)
}

func TestFlushWaitsForWhatItIsFreeing(t *testing.T) {
	m, freeing := newMemory(2), make(chan struct{})
	m.run = func(context.Context) { <-freeing }
	var isLate atomic.Bool
	m.settle = func() {
		if !isLate.Swap(true) {
			close(freeing)
			time.Sleep(300 * time.Millisecond) // the source finds nothing due meanwhile
		}
	}
	require.NoError(t, engine.New(1, m.source(true)).Run(t.Context(), nil))
	assert.Equal(t, 2, m.ran)
}

func TestStopFreesWhatHasNotStarted(t *testing.T) {
	m := newMemory(10)
	ctx, stop := context.WithCancel(t.Context())
	m.run = func(context.Context) { stop() }
	require.NoError(t, engine.New(1, m.source(false)).Run(ctx, nil))
	assert.Len(t, m.due, 9)
}

type neverSettles struct{ Scheduler }

func (neverSettles) Settle(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestSettlementIsCutShortOnlyByAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		claiming, stop := context.WithCancel(t.Context())
		time.AfterFunc(10*patience, stop)
		began := time.Now()
		require.NoError(t, (&Source{claiming: claiming, scheduler: neverSettles{}}).Heartbeat(t.Context()))
		assert.Equal(t, 10*patience+patience, time.Since(began))
	})
}

func TestSourcesTogetherKeepToTheSlotsThatPHPMayUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, actions := newMemory(20), newMemory(20)
		var running atomic.Int64
		events.run = func(context.Context) {
			assert.LessOrEqual(t, running.Add(1), int64(2))
			time.Sleep(10 * time.Millisecond)
			running.Add(-1)
		}
		actions.run = events.run
		worker := engine.New(8, events.source(true), actions.source(true))
		worker.LimitPHP(2)

		require.NoError(t, worker.Run(t.Context(), nil))

		assert.Equal(t, []int{20, 20}, []int{events.ran, actions.ran})
	})
}

// lockedTable is a scheduler whose polls never get an answer.
type lockedTable struct{ *memory }

func (lockedTable) Due(ctx context.Context) (bool, error) {
	<-ctx.Done()
	return false, ctx.Err()
}

func TestLockedScheduleHoldsUpNoOtherSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		actions := newMemory(100)
		actions.run = func(context.Context) { time.Sleep(10 * time.Millisecond) }
		events := New(actions.source(false).Config, "event", lockedTable{newMemory(0)})
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()

		require.NoError(t, engine.New(1, events, actions.source(false)).Run(ctx, nil))

		assert.Equal(t, 100, actions.ran)
	})
}
