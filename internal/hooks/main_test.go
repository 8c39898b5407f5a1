package hooks

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

var (
	succeeded = attempt.Result{Verdict: attempt.Succeeded}
	failed    = attempt.Result{Verdict: attempt.Failed, Failure: attempt.Failure{Class: "Exception", Message: "no luck"}}
)

// memory is a scheduler that keeps its entries in memory, with our tables in a real database. Its fields are set before a worker starts.
type memory struct {
	PHP
	t           *testing.T
	db          *database.DB
	kind        history.Kind
	groupPlaces int
	// callback is that of every hook. missing are the files of plugins that a boot lacks.
	callback func(*Run) attempt.Result
	missing  []string
	// look, claim and release may fail in place of the scheduler's methods.
	look, claim, release func(context.Context) error

	mu      sync.Mutex
	lastID  int64
	due     []stored
	started []stored
}

type stored struct {
	id          int64
	hook, group string
}

func newMemory(t *testing.T, kind history.Kind) *memory {
	t.Helper()
	db, err := database.Open(t.Context(), database.Config{DSN: rigtest.Database(t).DSN})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	require.NoError(t, schema.Migrate(t.Context(), db, schema.OfHooks))
	return memoryOn(t, db, kind)
}

func memoryOn(t *testing.T, db *database.DB, kind history.Kind) *memory {
	works := func(context.Context) error { return nil }
	return &memory{
		t: t, db: db, kind: kind, groupPlaces: 1, look: works, claim: works, release: works,
		callback: func(*Run) attempt.Result { return succeeded },
	}
}

func (m *memory) add(n int, hook, group string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for range n {
		m.lastID++
		m.due = append(m.due, stored{m.lastID, hook, group})
	}
}

// starts returns the ids of the runs that have begun in a group or of a hook. A retry has the id of its first run.
func (m *memory) starts(name string) (ids []int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, one := range m.started {
		if one.hook == name || one.group == name {
			ids = append(ids, one.id)
		}
	}
	return ids
}

func (m *memory) dueCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.due)
}

func (m *memory) awaitStarts(name string, n int) {
	m.t.Helper()
	rigtest.WaitFor(m.t, strconv.Itoa(n)+" starts of "+name, func() bool { return len(m.starts(name)) >= n })
}

func (m *memory) rule(pattern string, rule admission.HookRule) {
	m.t.Helper()
	rule.Pattern = pattern
	require.NoError(m.t, admission.ChangeHookRule(m.t.Context(), m.db, pattern, func(stored *admission.HookRule) { *stored = rule }))
}

func (m *memory) history() []*history.Run {
	m.t.Helper()
	runs, err := history.Read(m.t.Context(), m.db, `ORDER BY id`)
	require.NoError(m.t, err)
	return runs
}

func (m *memory) outcomes() (outcomes []history.Outcome) {
	for _, run := range m.history() {
		outcomes = append(outcomes, run.Outcome)
	}
	return outcomes
}

func (m *memory) exec(query string, args ...any) {
	m.t.Helper()
	_, err := m.db.Pool().ExecContext(m.t.Context(), query, args...)
	require.NoError(m.t, err)
}

func (m *memory) count(table string) (n int) {
	m.t.Helper()
	require.NoError(m.t, m.db.Pool().GetContext(m.t.Context(), &n, `SELECT COUNT(*) FROM `+m.db.Table(table)))
	return n
}

// source is that of a new worker.
func (m *memory) source(flush bool) *Source {
	member := fleet.NewMembership(m.db, fleet.ThisWorker(1, nil), fleet.Abilities{PHP: true})
	return New(Config{PHP: m, DB: m.db, Fleet: member, Flush: flush, Log: slog.New(slog.NewTextHandler(m.t.Output(), nil))}, m.kind, m)
}

// flush works until nothing can start, and returns what is left.
func (m *memory) flush(slots int) []Waiting {
	m.t.Helper()
	source := m.source(true)
	require.NoError(m.t, engine.New(slots, source).Run(m.t.Context(), nil))
	_, waiting := source.Summary()
	return waiting
}

// work runs a worker until the test ends, or stop is called, which waits for it.
func (m *memory) work(slots int, others ...engine.Source) (source *Source, stop func()) {
	source = m.source(false)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- engine.New(slots, append(others, source)...).Run(ctx, nil) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(m.t, <-done)
	})
	m.t.Cleanup(stop)
	return source, stop
}

// awaitWait waits until a source says that a hook waits for that.
func (m *memory) awaitWait(source *Source, hook, subject string) {
	m.t.Helper()
	rigtest.WaitFor(m.t, hook+" to wait for "+subject, func() bool {
		_, waiting := source.Summary()
		return slices.ContainsFunc(waiting, func(w Waiting) bool { return w.Hook == hook && w.For == subject })
	})
}

func (m *memory) InMaintenance() bool { return false }

func (m *memory) Upkeep(context.Context) error { return nil }

func (m *memory) Release(ctx context.Context, _ *Claim) error { return m.release(ctx) }

func (m *memory) Look(ctx context.Context) (Listing, error) {
	if err := m.look(ctx); err != nil {
		return Listing{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	listing, places := Listing{GroupPlaces: m.groupPlaces}, map[stored]int{}
	for _, one := range m.due {
		key := stored{hook: one.hook, group: one.group}
		if _, isKnown := places[key]; !isKnown {
			places[key], listing.Backlogs = len(listing.Backlogs), append(listing.Backlogs, Backlog{Hook: one.hook, Group: one.group})
		}
		b := &listing.Backlogs[places[key]]
		b.Entries = append(b.Entries, Entry{ID: one.id, DueAt: time.Now().Truncate(time.Hour).Unix()})
	}
	return listing, nil
}

func (m *memory) find(run *Run) (int, bool) {
	return slices.BinarySearchFunc(m.due, run.Entry.ID, func(one stored, id int64) int { return cmp.Compare(one.id, id) })
}

func (m *memory) Claim(ctx context.Context, _ *database.Tx, c *Claim) error {
	if err := m.claim(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	c.Unstarted = slices.DeleteFunc(c.Unstarted, func(run *Run) bool {
		_, isDue := m.find(run)
		return !isDue && !run.IsRetry()
	})
	return nil
}

func (m *memory) Run(_ context.Context, _ *Claim, run *Run) attempt.Result {
	if len(m.missing) > 0 && !run.Call.Lacks(m.missing) {
		return attempt.Result{Verdict: attempt.NotStarted, Err: attempt.ErrMissingPlugin}
	}
	id, isDue := m.begin(run)
	if !isDue {
		return attempt.Result{Verdict: attempt.NotStarted, Err: ErrGone}
	}
	run.Call.Hear(attempt.Report{Began: true, Arguments: []byte(strconv.FormatInt(id, 10)), Plugin: "shop"})
	go run.Call.Ended(nil)
	return m.callback(run)
}

func (m *memory) begin(run *Run) (id int64, isDue bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if run.IsRetry() {
		id, _ = strconv.ParseInt(string(run.Arguments), 10, 64)
	} else if i, isDue := m.find(run); isDue {
		id, m.due = run.Entry.ID, slices.Delete(m.due, i, i+1)
	} else {
		return 0, false
	}
	m.started = append(m.started, stored{id, run.Hook, run.Group})
	return id, true
}

// gate is a callback that lets no run end before it is opened, which the end of the test does too.
type gate struct {
	opened chan struct{}
	open   func()
}

func (m *memory) newGate() gate {
	opened := make(chan struct{})
	g := gate{opened, sync.OnceFunc(func() { close(opened) })}
	m.callback = func(*Run) attempt.Result {
		select {
		case <-opened:
		case <-m.t.Context().Done():
		}
		return succeeded
	}
	return g
}
