package bridge

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// stage plays the slots of a worker whose handlers all have an endless backlog.
type stage struct {
	*Site
	t       *testing.T
	backlog attempt.Backlog
}

func newStage(t *testing.T, most int) stage {
	t.Helper()
	t.Parallel()
	backlog := attempt.Backlog{Since: time.Now(), More: func() bool { return true }}
	dir := rigtest.Site(t, rigtest.Database(t), rig.SiteOptions{}).Dir
	s, err := Start(t.Context(), Options{PHP: "php", Path: dir, Most: most, Fork: true, MaxAge: time.Hour, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return stage{s, t, backlog}
}

func (s stage) job(handler, group string) purpose {
	want := s.purpose(handler, shared, s.backlog)
	want.exclusive = group
	return want
}

// ask returns when the pool has seen the wish, and has served it if it can.
func (s stage) ask(want purpose) *waiter {
	want.askedAt = time.Now()
	w := &waiter{purpose: want, served: make(chan handout, 1)}
	s.change(func() { s.waiters = append(s.waiters, w) })
	return w
}

// await returns a waiter's process, whose life then outlasts the test.
func (s stage) await(w *waiter) *process {
	s.t.Helper()
	rigtest.WaitFor(s.t, "a process for "+w.handler, func() bool { return len(w.served) > 0 })
	got := <-w.served
	require.NoError(s.t, got.err)
	s.change(func() { got.process.until = time.Now().Add(time.Hour) })
	s.t.Cleanup(func() { s.change(func() { got.process.done = true }); s.finish(got.process) })
	return got.process
}

// finish does nothing to a process that has no job.
func (s stage) finish(proc *process) {
	s.mu.Lock()
	isBusy := proc.state == busy
	s.mu.Unlock()
	if isBusy {
		proc.countJob(reply{}, false)
		s.release(proc)
	}
}

func TestProcessTakesOnlyOlderJobsOfItsHandler(t *testing.T) {
	s := newStage(t, 4)
	first := s.await(s.ask(s.job("a", "")))
	s.finish(first)

	assert.NotSame(t, first, s.await(s.ask(s.job("b", ""))))
	require.Same(t, first, s.await(s.ask(s.job("a", ""))))
	s.finish(first)

	young := s.job("a", "")
	young.since = time.Now()
	assert.True(t, s.await(s.ask(young)).began.After(young.since))
	rigtest.WaitFor(t, "the old process to end", first.hasExited)
}

func TestBacklogStarvesNoOtherHandlerInAFullPool(t *testing.T) {
	s := newStage(t, 1)
	first := s.await(s.ask(s.job("backlog", "")))
	other, next := s.ask(s.job("other", "")), s.ask(s.job("backlog", ""))
	s.finish(first)

	second := s.await(other)
	assert.True(t, first.hasExited(), "it keeps its place until it has ended")
	assert.Empty(t, next.served)
	s.finish(second)
	s.await(next)
}

func TestGroupOfOneRunsBesideNoDeferredWorkOfItsOwn(t *testing.T) {
	s := newStage(t, 4)
	first := s.await(s.ask(s.job("a", "group")))
	next := s.ask(s.job("a", "group"))
	s.await(s.ask(s.job("a", "another group")))
	assert.Empty(t, next.served)
	s.finish(first)
	require.Same(t, first, s.await(next))

	ofOtherHandler := s.ask(s.job("b", "group"))
	s.finish(first)
	s.await(ofOtherHandler)
	assert.True(t, first.hasExited())
}

func TestLifeFollowsTheBootWithinBounds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ boot, maxAge, life time.Duration }{
		"quick boot":  {50 * time.Millisecond, time.Hour, time.Second},
		"slow boot":   {time.Second, time.Hour, longestLife},
		"by the flag": {time.Second, 3 * time.Second, 3 * time.Second},
	} {
		proc := &process{opts: Options{MaxAge: c.maxAge}, lifetime: lifetime{bootTime: c.boot}}
		proc.take(purpose{handler: "a"})
		assert.Equal(t, c.life, proc.until.Sub(proc.takenAt), name)
	}
}
