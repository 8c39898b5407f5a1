package backlog

import (
	"context"
	"flag"
	"math"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// The seed makes every run the same. -rapid.seed and -rapid.checks on the command line still apply.
func init() {
	for name, value := range map[string]string{"rapid.seed": "20260131", "rapid.checks": "60", "rapid.steps": "50", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// gatherer takes a number of jobs, except those of the handlers and groups that are full.
type gatherer struct {
	full  map[string]bool
	wants int
	taken []int64
	// fullFor is what Meets promises, and asked how often it was called.
	fullFor time.Duration
	asked   int
}

func (g *gatherer) Wants() int { return g.wants - len(g.taken) }

func (g *gatherer) Preview([]rows.Stored) {}

func (g *gatherer) Meets(need rows.Need) (bool, time.Duration) {
	g.asked++
	return !g.full[need.Handler] && !g.full[need.Group], g.fullFor
}

func (g *gatherer) Offer(job *rows.Stored) (*rows.Need, bool) {
	switch {
	case g.full[job.Need.Handler]:
		return &rows.Need{Handler: job.Need.Handler}, false
	case g.full[job.Need.Group]:
		return &rows.Need{Group: job.Need.Group}, false
	case g.Wants() == 0:
		return nil, true
	}
	g.taken = append(g.taken, job.ID)
	return nil, false
}

// queue is a backlog on a table.
type queue struct {
	table
	backlog *Backlog
	full    map[string]bool
}

func newQueue() *queue {
	q := &queue{full: map[string]bool{"limited": true}}
	q.backlog = New(&q.table, 0)
	q.backlog.sweptAt = time.Now().Add(time.Hour) // sweeps would hide a job that is overlooked
	return q
}

func (q *queue) claim(t require.TestingT, wants int) []int64 {
	g := &gatherer{full: q.full, wants: wants}
	for exhausted := false; !exhausted && g.Wants() > 0; {
		err := q.backlog.Survey(context.Background())
		require.NoError(t, err)
		exhausted, err = q.backlog.Find(context.Background(), g)
		require.NoError(t, err)
	}
	for _, id := range g.taken {
		q.job(id).status = "processing"
	}
	return g.taken
}

func (q *queue) retry(id, seconds int64) {
	job := q.job(id)
	job.status, job.dueAt = "pending", q.now+seconds
	q.backlog.Expect(rows.Lane{Priority: job.priority}, id, time.Duration(seconds)*time.Second)
}

func (q *queue) complete(t require.TestingT, id int64) {
	q.job(id).status = "completed"
	require.NoError(t, q.backlog.Unblock(context.Background(), []int64{id}))
}

// runnable reads the whole table.
func (q *queue) runnable(most int) (ids []int64) {
	for priority := 1; priority >= 0; priority-- {
		for id := int64(1); id <= int64(len(q.jobs)) && len(ids) < most; id++ {
			job := q.job(id)
			if q.isPendingIn(rows.Lane{Priority: priority}, id) && job.dueAt <= q.now && !q.isBlocked(job) && !q.full[job.handler] && !q.full[job.group] {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func TestBacklogFindsWhatAFullReadWould(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		q := newQueue()
		handlers := rapid.SampledFrom([]string{"free", "limited", "other"})
		seconds := rapid.SampledFrom([]int64{0, 0, 1, 5})
		var running []int64
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				job := tableJob{priority: rapid.IntRange(0, 1).Draw(t, "priority"), handler: handlers.Draw(t, "handler"), dueAt: q.now + seconds.Draw(t, "delay")}
				job.group = rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "group")
				if len(running) > 0 && rapid.Bool().Draw(t, "blocked") {
					job.parent = rapid.SampledFrom(running).Draw(t, "parent")
				}
				q.add(rapid.SampledFrom([]int{1, 3, 100, 2000}).Draw(t, "jobs"), job)
			},
			"claim": func(t *rapid.T) {
				wants := rapid.SampledFrom([]int{1, 4, 300}).Draw(t, "wants")
				expected := q.runnable(wants)
				require.Equal(t, expected, q.claim(t, wants))
				running = append(running, expected...)
			},
			"end": func(t *rapid.T) {
				if len(running) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(running)-1).Draw(t, "job")
				if rapid.Bool().Draw(t, "succeeds") {
					q.complete(t, running[i])
				} else {
					q.retry(running[i], seconds.Draw(t, "delay"))
				}
				running = slices.Delete(running, i, i+1)
			},
			"limit": func(t *rapid.T) { q.full[handlers.Draw(t, "handler")] = rapid.Bool().Draw(t, "full") },
			"group": func(*rapid.T) { q.full["a"] = !q.full["a"] },
			"wait":  func(*rapid.T) { q.now++ },
		})
	})
}

func TestLongRunOfWaitingJobsIsHardlyRead(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]tableJob{"limited": {handler: "limited"}, "delayed": {dueAt: 9}, "blocked": {parent: 1}} {
		q := newQueue()
		q.add(1, tableJob{dueAt: 9})
		q.add(100_000, job)
		behind := q.add(1, tableJob{})

		assert.Equal(t, []int64{behind}, q.claim(t, 4), name)
		assert.Less(t, q.scanned, 5000, name)

		q.claim(t, 4)
		q.scanned = 0
		assert.Empty(t, q.claim(t, 4), name)
		assert.Zero(t, q.scanned, "%s: nothing has changed", name)
	}
}

func TestChangeAmongWaitingJobsRereadsOnlyItsNeighbours(t *testing.T) {
	t.Parallel()
	q := newQueue()
	for range 1000 {
		q.add(9, tableJob{handler: "limited"})
		parent := q.add(1, tableJob{})
		q.add(1, tableJob{parent: parent})
	}
	parents := q.claim(t, 2000)
	require.Len(t, parents, 1000)

	q.scanned = 0
	q.retry(parents[300], 0)
	q.complete(t, parents[600])

	assert.Equal(t, []int64{parents[300], parents[600] + 1}, q.claim(t, 4))
	assert.Less(t, q.scanned, 3*spanJobs)
}

func TestSweepsFindWhatOthersChanged(t *testing.T) {
	t.Parallel()
	q := newQueue()
	q.add(50_000, tableJob{dueAt: 9})
	require.Empty(t, q.claim(t, 4))

	q.job(40_000).dueAt = 0
	var found []int64
	for sweeps := 0; sweeps < 100 && len(found) == 0; sweeps++ {
		q.backlog.sweptAt = time.Time{}
		found = q.claim(t, 4)
	}
	assert.Equal(t, []int64{40_000}, found)
}

func TestWalkLooksPastOtherWorkersClaimsOnceItHasLostMany(t *testing.T) {
	t.Parallel()
	for lost, first := range map[int]int64{contendedJobs - 1: 1, contendedJobs: 501} {
		q := newQueue()
		q.add(500, tableJob{handler: "taken"})
		q.add(500, tableJob{})
		q.backlog.NoteLost(lost)
		assert.Equal(t, first, q.claim(t, 100)[0])
	}
}

func TestSpansStayFewAndTheirCountsFall(t *testing.T) {
	t.Parallel()
	q := newQueue()
	q.full["other"] = true
	for range 50_000 {
		q.add(1, tableJob{handler: "limited"})
		q.add(1, tableJob{handler: "other"})
	}
	require.Empty(t, q.claim(t, 4))
	assert.Less(t, len(q.backlog.lanes[rows.Lane{}].spans), 2*100_000/spanJobs)

	q = newQueue()
	q.add(10_000, tableJob{handler: "limited"})
	require.Empty(t, q.claim(t, 4))
	q.full["limited"] = false
	for range 99 {
		require.Len(t, q.claim(t, 100), 100)
	}
	assert.Equal(t, 100, q.backlog.lanes[rows.Lane{}].blockedJobs())
}

func TestSkipPastAFullGroupStopsAtItsHandlersOtherJobs(t *testing.T) {
	t.Parallel()
	q := newQueue()
	q.full["a"] = true
	q.add(2000, tableJob{handler: "free", group: "a"})
	other := q.add(1, tableJob{handler: "free", group: "b"})

	assert.Equal(t, []int64{other}, q.claim(t, 4))
}

func TestUpkeepOfSpansDoesNotMergeTheirNeeds(t *testing.T) { //nolint:paralleltest // it counts allocations
	q := newQueue()
	for i := range 20_000 {
		group := strconv.Itoa(i % 1000)
		q.full[group] = true
		q.add(1, tableJob{group: group})
	}
	require.Empty(t, q.claim(t, 4))

	assert.Less(t, testing.AllocsPerRun(3, func() {
		q.backlog.sweep()
		q.backlog.lanes[rows.Lane{}].compact()
	}), 10.0)
}

func TestFrontThatMustBeReadInEveryRoundDoesNotStarveTheTail(t *testing.T) {
	t.Parallel()
	q := newQueue()
	for i := range 3 * longestRead {
		q.add(1, tableJob{handler: "limited", group: strconv.Itoa(i % 2)})
	}
	tail := q.add(1, tableJob{})

	g := &gatherer{full: q.full, wants: 1}
	for range 4 {
		q.backlog.Forget(math.MaxInt)
		err := q.backlog.Survey(t.Context())
		require.NoError(t, err)
		_, err = q.backlog.Find(t.Context(), g)
		require.NoError(t, err)
	}
	assert.Equal(t, []int64{tail}, g.taken)
}

func TestSurveysOfManyQueuesAreSharedByClaims(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		q := newQueue()
		q.backlog = New(&q.table, 500)
		q.add(100, tableJob{})
		for range 25 {
			require.Len(t, q.claim(t, 4), 4)
		}
		assert.Equal(t, 1, q.surveys)

		urgent := q.add(1, tableJob{priority: 1})
		time.Sleep(500 * surveyPerQueue)
		assert.Equal(t, []int64{urgent}, q.claim(t, 4))
	})
}

// memoryless has no memory for the jobs with large payloads, which look like any other to the table.
type memoryless struct {
	gatherer
	small int64
}

func (m *memoryless) Offer(job *rows.Stored) (*rows.Need, bool) {
	if job.ID != m.small {
		return &rows.Need{LargePayload: true}, false
	}
	return m.gatherer.Offer(job)
}

func TestRunOfLargeJobsHidesNoSmallOneOfTheirHandler(t *testing.T) {
	t.Parallel()
	q := newQueue()
	q.add(10*spanJobs, tableJob{})
	picker := &memoryless{gatherer{wants: 1}, 9 * spanJobs}
	require.NoError(t, q.backlog.Survey(t.Context()))
	_, err := q.backlog.Find(t.Context(), picker)
	require.NoError(t, err)
	assert.Equal(t, []int64{picker.small}, picker.taken)
}

// single lets one job of a group through, which fills it.
type single struct {
	gatherer
}

func (s *single) Offer(job *rows.Stored) (unmet *rows.Need, full bool) {
	if unmet, full = s.gatherer.Offer(job); unmet == nil && !full {
		s.full[job.Need.Group] = job.Need.Group != ""
	}
	return unmet, full
}

func TestGroupsThatComeFreeRereadHardlyMoreThanTheirNextJobs(t *testing.T) {
	t.Parallel()
	const groups, each = 1000, 30
	for layout, groupOf := range map[string]func(int) int{
		"in turn": func(i int) int { return i % groups }, "in runs": func(i int) int { return i / each }, "mixed": func(i int) int { return i * i % 997 },
	} {
		q := newQueue()
		for i := range groups * each {
			q.full[strconv.Itoa(groupOf(i))] = true
			q.add(1, tableJob{group: strconv.Itoa(groupOf(i))})
		}
		require.Empty(t, q.claim(t, 4))

		for range 3 {
			for i := 0; i < groups; i += 10 {
				q.full[strconv.Itoa(i)] = false
			}
			fresh, picker := q.add(1, tableJob{}), &single{gatherer{full: q.full, wants: groups}}
			q.scanned = 0
			require.NoError(t, q.backlog.Survey(t.Context()))
			_, err := q.backlog.Find(t.Context(), picker)
			require.NoError(t, err)

			assert.Contains(t, picker.taken, fresh, layout)
			assert.Less(t, q.scanned, 10*len(picker.taken), layout)
			for _, id := range picker.taken {
				q.job(id).status = "processing"
			}
		}
	}
}

func TestNeedIsNotAskedAboutWhileItIsKnownToStayUnmet(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const groups = 1000
		q := newQueue()
		for group := range groups {
			q.full[strconv.Itoa(group)] = true
			q.add(1, tableJob{group: strconv.Itoa(group)})
		}
		require.Empty(t, q.claim(t, 1))
		walk := func() *gatherer {
			g := &gatherer{full: q.full, wants: 1, fullFor: time.Minute}
			_, err := q.backlog.Find(t.Context(), g)
			require.NoError(t, err)
			return g
		}
		assert.Equal(t, groups, walk().asked)
		time.Sleep(time.Minute - time.Millisecond)
		assert.Zero(t, walk().asked)

		time.Sleep(time.Millisecond)
		delete(q.full, "700")
		assert.Equal(t, []int64{701}, walk().taken)
	})
}
