package hooks

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestFleetRunsEachGroupInOrderAndOneAtATime(t *testing.T) {
	t.Parallel()
	m, groups := newMemory(t, history.Action), []string{"", "mail", "feed"}
	for i := range 300 {
		m.add(1, fmt.Sprint("hook", i%7), groups[i%3])
	}
	var running sync.Map
	m.callback = func(run *Run) attempt.Result {
		_, isTaken := running.LoadOrStore(run.Group, true)
		assert.False(t, isTaken, "two of the group %q at once", run.Group)
		time.Sleep(time.Millisecond)
		running.Delete(run.Group)
		return succeeded
	}
	_, stopFirst := m.work(2)
	_, stopSecond := m.work(2)

	for _, group := range groups {
		m.awaitStarts(group, 100)
	}
	stopFirst()
	stopSecond()

	for _, group := range groups {
		assert.IsIncreasing(t, m.starts(group))
	}
	assert.Equal(t, slices.Repeat([]history.Outcome{history.Succeeded}, 300), m.outcomes())
	assert.Zero(t, m.count("worker_hook_claims"))
}

func TestPlacesOfALine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind                    history.Kind
		groupPlaces, concurrent int
		ofA, ofB                int
		waitsFor                string
	}{
		"one action of a group":     {history.Action, 1, 0, 1, 0, "its place among the actions of the group g"},
		"the site allows three":     {history.Action, 3, 0, 3, 0, "its place among the actions of the group g"},
		"the site allows none":      {history.Action, 0, 0, 0, 0, "the site to allow a batch"},
		"a widened action":          {history.Action, 1, 4, 4, 1, "its place among the runs of its hook"},
		"one event of each hook":    {history.Event, 5, 0, 1, 1, "its place among the runs of its hook"},
		"a widened event":           {history.Event, 1, 2, 2, 1, "its place among the runs of its hook"},
		"widened where none may go": {history.Action, 0, 2, 2, 0, "its place among the runs of its hook"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMemory(t, c.kind)
			m.groupPlaces = c.groupPlaces
			m.newGate()
			m.rule("a", admission.HookRule{Concurrent: c.concurrent})
			m.add(10, "a", "g")
			m.add(10, "b", "g")
			first, _ := m.work(8)
			second, _ := m.work(8)

			m.awaitStarts("a", c.ofA)
			m.awaitStarts("b", c.ofB)
			m.awaitWait(first, "a", c.waitsFor)
			m.awaitWait(second, "a", c.waitsFor)

			assert.Equal(t, []int{c.ofA, c.ofB}, []int{len(m.starts("a")), len(m.starts("b"))})
		})
	}
}

func TestFloodedGroupStarvesNoOther(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	m.callback = func(*Run) attempt.Result {
		time.Sleep(20 * time.Millisecond)
		return succeeded
	}
	m.add(3000, "import", "feed")
	m.work(1)
	m.awaitStarts("feed", 3)

	m.add(1, "deliver", "webhooks")

	m.awaitStarts("deliver", 1)
	assert.Less(t, len(m.starts("feed")), 1500)
}

func TestLinesGetEqualTimeAndNotEqualTurns(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	m.add(5, "long", "a")
	m.add(5, "short", "b")
	source := m.source(false)
	listing, _ := m.Look(t.Context())
	source.agenda.update(listing, nil, time.Now())

	var order []string
	for range 6 {
		require.NoError(t, source.admission.BeginRound(t.Context()))
		claims, _ := source.pick(1)
		hook := claims[0].Unstarted[0].Hook
		source.shares.used[claims[0].need.Group] += map[string]time.Duration{"long": 10 * time.Second, "short": time.Second}[hook]
		order = append(order, hook)
	}

	slices.Sort(order)
	assert.Equal(t, []string{"long", "short", "short", "short", "short", "short"}, order)
}

func TestPausedHookStaysDueAndHoldsUpNoOtherOfItsGroup(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	m.rule("feed_*", admission.HookRule{Paused: true})
	m.add(3, "feed_import", "g")
	m.add(2, "mail", "g")
	assert.Equal(t, []Waiting{{"feed_import", 3, "the pause of feed_*"}}, m.flush(2))
	assert.Equal(t, []int64{4, 5}, m.starts("g"))

	source, _ := m.work(2)
	m.awaitWait(source, "feed_import", "the pause of feed_*")
	m.rule("feed_*", admission.HookRule{})

	m.awaitStarts("feed_import", 3)
}

func TestPauseStopsABacklogThatIsUnderWay(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Event)
	m.callback = func(*Run) attempt.Result {
		time.Sleep(20 * time.Millisecond)
		return succeeded
	}
	m.add(3000, "import", "")
	source, _ := m.work(2)
	m.awaitStarts("import", 3)

	m.rule("import", admission.HookRule{Paused: true})

	m.awaitWait(source, "import", "the pause of import")
	rigtest.WaitFor(t, "its claim to end", func() bool { return m.count("worker_hook_claims") == 0 })
	assert.Positive(t, m.dueCount())
}

func TestGroupKeepsItsOrderWhenAnotherRunnerLeaves(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	var tries atomic.Int64
	m.claim = func(context.Context) error {
		if tries.Add(1) == 1 {
			return ErrOtherRunner
		}
		return nil
	}
	m.add(1, "a", "g")
	m.add(1, "b", "g")

	m.work(1)

	m.awaitStarts("g", 2)
	assert.Equal(t, []int64{1, 2}, m.starts("g"))
}

func TestUnstartedRunsAreBackBeforeTheirLineIsFree(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	blocker, err := m.db.Pool().BeginTx(t.Context(), nil)
	require.NoError(t, err)
	m.callback = func(run *Run) attempt.Result {
		if run.Entry.ID != 2 {
			return succeeded
		}
		_, err := blocker.ExecContext(t.Context(), `UPDATE `+m.db.Table("worker_hook_claims")+` SET note = 'x' WHERE token = ?`, run.Claim)
		assert.NoError(t, err)
		return failed
	}
	m.add(5, "a", "g")
	source, _ := m.work(2)
	m.awaitStarts("a", 2)

	rigtest.WaitFor(t, "the rest to be due again", func() bool {
		_, waiting := source.Summary()
		return len(waiting) == 1 && waiting[0].Count == 3
	})
	require.NoError(t, blocker.Rollback())

	m.awaitStarts("a", 5)
	assert.IsIncreasing(t, m.starts("a"))
}
