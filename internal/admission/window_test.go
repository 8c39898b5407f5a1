package admission

import (
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// The seed makes every run the same. -rapid.seed and -rapid.checks on the command line still apply.
func init() {
	for name, value := range map[string]string{"rapid.seed": "20260131", "rapid.checks": "300", "rapid.steps": "100", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// workers is a few workers, each with a window of its own on one model.
type workers struct {
	*model
	limit   policy.Limit
	windows []*window
}

func (f *workers) newWindow() *window {
	return &window{handler: "h", limit: f.limit, clock: f.clock}
}

func (f *workers) anyWindow(t *rapid.T) *window {
	return rapid.SampledFrom(f.windows).Draw(t, "worker")
}

func (f *workers) passTime(t *rapid.T) {
	scale := rapid.SampledFrom([]time.Duration{time.Millisecond, f.limit.Window / 20, f.limit.Window}).Draw(t, "scale")
	f.now += time.Duration(rapid.Int64Range(0, int64(scale)).Draw(t, "time"))
}

// admit takes as many free places as a worker likes, the way a claim does.
func (f *workers) admit(t *rapid.T) {
	w := f.anyWindow(t)
	require.NoError(t, w.sync(t.Context(), f))
	f.requireExact(t, w)
	for range rapid.IntRange(0, max(w.free(), 0)).Draw(t, "jobs") {
		handlerRuns{w}.add(f.claim(), 1)
	}
}

func (f *workers) finishSome(t *rapid.T) {
	for _, job := range f.unfinished() {
		if outcome := rapid.SampledFrom([]string{"running", "completed", "completed late", "failed"}).Draw(t, "outcome"); outcome != "running" {
			if f.finish(job, outcome != "failed", false); outcome != "completed late" {
				f.commit(len(f.uncommitted) - 1)
			}
		}
	}
}

// runStockJob obeys no limit, as the plugin's workers may not.
func (f *workers) runStockJob(t *rapid.T) {
	f.finish(f.claim(), rapid.Bool().Draw(t, "succeeds"), true)
}

func (f *workers) commitOne(t *rapid.T) {
	if len(f.uncommitted) > 0 {
		f.commit(rapid.IntRange(0, len(f.uncommitted)-1).Draw(t, "result"))
	}
}

func (f *workers) syncInOutage(t *rapid.T) {
	queries := rapid.IntRange(0, 3).Draw(t, "queries before the outage")
	working := f.beforeQuery
	f.beforeQuery = func() error {
		if queries--; queries < 0 {
			return errOutage
		}
		return nil
	}
	err := f.anyWindow(t).sync(t.Context(), f)
	require.Equal(t, queries < 0, err != nil, "a failed query must fail the sync")
	f.beforeQuery = working
}

// requireExact holds a window that has just been synced between the true count and the most that the tables can mean.
func (f *workers) requireExact(t *rapid.T, w *window) {
	rounding := f.limit.Window / ledgerSteps
	surelyHeld := func() int { return f.held(f.limit.Window, func(r modelRow) time.Duration { return r.at }) }
	perhapsHeld := func() int { return f.held(f.limit.Window+rounding+1, modelRow.latest) }
	free := max(w.free(), 0)
	require.LessOrEqual(t, free, max(f.limit.Max-surelyHeld(), 0), "over the limit")
	require.GreaterOrEqual(t, free, f.limit.Max-perhapsHeld(), "needlessly full")

	wait, now := w.wait(len(w.running)), f.now
	require.Equal(t, free == 0, wait > 0, "waits %s with %d places free", wait, free)
	if wait > 0 && len(w.running) < f.limit.Max {
		f.now = now + wait
		require.Less(t, surelyHeld(), f.limit.Max, "no place is free after the wait")
		f.now--
		require.GreaterOrEqual(t, perhapsHeld(), f.limit.Max, "a place is free before the wait ends")
		f.now = now
	}
}

func TestWindowIsNeverOverAndNeverNeedlesslyFull(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		f := &workers{model: newModel(), limit: policy.Limit{
			Max:    rapid.SampledFrom([]int{1, 2, 5, 20, 2 * overlap}).Draw(t, "max"),
			Window: rapid.SampledFrom([]time.Duration{300 * time.Millisecond, 3 * time.Second, time.Minute, 24 * time.Hour}).Draw(t, "window"),
		}}
		f.windows = []*window{f.newWindow(), f.newWindow(), f.newWindow()}
		t.Repeat(map[string]func(*rapid.T){
			"pass time": f.passTime,
			"admit":     f.admit,
			"finish":    f.finishSome,
			"stock job": f.runStockJob,
			"commit":    f.commitOne,
			"outage":    f.syncInOutage,
			"chatter":   func(t *rapid.T) { f.chatter(rapid.IntRange(1, 2*overlap).Draw(t, "rows")) },
			"upset": func(t *rapid.T) {
				switch rapid.SampledFrom([]string{"restart", "restart", "truncation", "long tail"}).Draw(t, "upset") {
				case "restart":
					*f.anyWindow(t) = *f.newWindow()
				case "truncation":
					f.truncate()
					f.now += time.Second // a row is told from its successor by its second
				case "long tail":
					f.chatter(longestTail - rapid.IntRange(0, 2*overlap).Draw(t, "short by"))
				}
			},
		})
	})
}

func TestResultThatCommitsDuringALoadHoldsOnePlace(t *testing.T) {
	t.Parallel()
	for queriesBefore := range 4 {
		f := &workers{model: newModel(), limit: policy.Limit{Max: 3, Window: time.Minute}}
		f.finish(f.claim(), true, false)
		f.chatter(2 * overlap)
		queries := 0
		f.beforeQuery = func() error {
			if queries++; queries == queriesBefore+1 {
				f.commit(0)
			}
			return nil
		}
		w := f.newWindow()
		require.NoError(t, w.sync(t.Context(), f))
		require.NoError(t, w.sync(t.Context(), f))
		assert.Equal(t, 2, w.free(), "committed after %d queries", queriesBefore)
	}
}

func TestLedgerMemoryDoesNotGrowWithTheLimit(t *testing.T) {
	t.Parallel()
	const runs = 200_000
	var l ledger
	for i := range time.Duration(runs) {
		l.add(i*time.Hour/runs, time.Hour)
	}
	assert.Equal(t, runs, l.count(time.Hour))
	assert.LessOrEqual(t, len(l.releases), ledgerSteps+2)
}
