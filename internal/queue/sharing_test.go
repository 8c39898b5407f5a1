package queue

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
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

var (
	groupOfOne = harness.Columns{"concurrency_group": "g", "concurrency_limit": 1}
	succeeded  = attempt.Result{Verdict: attempt.Succeeded}
	crashed    = attempt.Result{Verdict: attempt.Failed, Failure: attempt.Failure{Message: "killed"}, Crashed: true}
)

// standIn is a site whose processes end when the test says so. Its handler "slow" waits for a token in proceed, and all others return at once.
type standIn struct {
	callbacksOnly
	f       *fixture
	proceed chan struct{}
	// version gives that of each new description.
	version func() string
	// listens is what the next boot will say.
	listens atomic.Bool
	burials atomic.Int64

	mu       sync.Mutex
	info     site.Info
	offered  int
	started  []int64
	returned []func(attempt.Result)
}

func withStandIn(t *testing.T) (*fixture, *standIn) {
	t.Helper()
	f := newFixture(t, Forever)
	php := &standIn{f: f, proceed: make(chan struct{}), version: func() string { return "" }, info: f.config.Info}
	f.config.PHP = php
	return f, php
}

// start works until the test ends, and lets no process outlive it.
func (s *standIn) start() *Source {
	source := s.f.start()
	context.AfterFunc(source.running, func() { s.end(succeeded) })
	return source
}

func (s *standIn) Info() *site.Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	return new(s.info)
}

func (s *standIn) DescribeSince(_ context.Context, name string, _ time.Time) (attempt.Handler, error) {
	now := time.Now()
	s.locked(func() { s.info.BootBegan, s.info.HasBurialListener = now, s.listens.Load() })
	return attempt.Handler{Name: name, Found: true, BootBegan: now, DescribedAt: now, Version: s.version()}, nil
}

func (s *standIn) FireBurialHook(context.Context, attempt.Burial, []byte, attempt.Backlog) error {
	s.burials.Add(1)
	return nil
}

func (s *standIn) Run(ctx context.Context, job *attempt.Job, start func(policy.Settings) bool) attempt.Result {
	s.locked(func() { s.offered++ })
	if !job.Handler.IsCurrent(job.Since) {
		if now, _ := s.DescribeSince(ctx, job.Handler.Name, job.Since); now.Version != job.Handler.Version {
			return attempt.Result{Verdict: attempt.NotStarted, Described: &now}
		}
	}
	start(policy.Settings{})
	s.locked(func() { s.started = append(s.started, job.ID) })
	if job.Handler.Name == "slow" {
		select {
		case <-s.proceed:
		case <-ctx.Done():
		}
	}
	return attempt.Result{Verdict: attempt.Succeeded, Later: func(settle func(attempt.Result)) {
		if s.locked(func() { s.returned = append(s.returned, settle) }); s.f.T.Context().Err() != nil {
			s.end(succeeded)
		}
	}}
}

func (s *standIn) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *standIn) starts() (ids []int64) {
	s.locked(func() { ids = slices.Clone(s.started) })
	return ids
}

// awaitReturns waits until the results of n jobs wait for their processes, and the database knows it.
func (s *standIn) awaitReturns(n int) {
	s.f.T.Helper()
	s.f.WaitFor(fmt.Sprint(n, " returns"), func() (has bool) {
		s.locked(func() { has = len(s.returned) == n })
		return has && s.f.Int("SELECT COUNT(*) FROM wp_queuety_worker_claims WHERE worker_id <> 0 AND returned") >= n
	})
}

func (s *standIn) end(result attempt.Result) {
	var returned []func(attempt.Result)
	s.locked(func() { returned, s.returned = s.returned, nil })
	for _, settle := range returned {
		settle(result)
	}
}

// passOver waits until a worker has had its chance to run all jobs that are pending.
func (f *fixture) passOver() {
	f.T.Helper()
	f.WaitForStatus(f.Add("quick", "{}"), "completed")
}

// Operator is set in operator_test.go, because the packages behind it import this one.
var Operator struct {
	Why     func(t testing.TB, store *Store, id int64) string
	Members func(t testing.TB, store *Store) []fleet.Member
	Retry   func(t testing.TB, store *Store, id int64)
}

func (f *fixture) why(id int64) string {
	f.T.Helper()
	return Operator.Why(f.T, f.config.Store, id)
}

func TestResultOfAReturnedJobWaitsForItsProcess(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	id := f.Add("php", "{}")
	php.start()
	php.awaitReturns(1)
	dependent := f.Add("quick", "{}", harness.Columns{"depends_on": id})
	f.passOver()

	assert.Equal(t, []string{"processing", "pending"}, []string{f.Job(id).Status, f.Job(dependent).Status})
	assert.Contains(t, f.why(id), "Its handler has returned")
	members := Operator.Members(t, f.config.Store)
	assert.Empty(t, members[0].Jobs, "it takes no slot")
	assert.Len(t, members[0].Returned, 1)

	php.end(succeeded)
	f.WaitForStatus(dependent, "completed")
	assert.Equal(t, []string{"started", "completed"}, f.Events(id))
}

func TestOnlyTheFirstDeathOfAReturnedJobsProcessIsFree(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	id := f.Add("php", "{}", harness.Columns{"max_attempts": 1})
	php.start()
	for range 2 {
		php.awaitReturns(1)
		php.end(crashed)
	}

	assert.Equal(t, 1, f.WaitForStatus(id, "buried").Attempts)
	assert.Equal(t, []int64{id, id}, php.starts())
}

const isUnique = "SELECT COUNT(*) FROM wp_queuety_jobs WHERE payload_hash = SHA2('{}', 256)"

func (f *fixture) addUnique() int64 {
	id := f.Add("php", "{}")
	f.Exec("UPDATE wp_queuety_jobs SET payload_hash = SHA2(payload, 256) WHERE id = ?", id)
	return id
}

func TestReturnedJobDoesNotStandInForItsLike(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	id := f.addUnique()
	php.start()
	php.awaitReturns(1)
	assert.Zero(t, f.Int(isUnique), "a dispatch would be dropped")

	php.end(succeeded)
	f.WaitForStatus(id, "completed")
	assert.Equal(t, 1, f.Int(isUnique))
}

func TestReturnedJobThatIsBuriedAndRetriedByHandIsUniqueAgain(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	id := f.addUnique()
	php.start()
	php.awaitReturns(1)

	f.Exec("UPDATE wp_queuety_jobs SET status = 'buried'")
	Operator.Retry(t, f.config.Store, id)

	assert.Equal(t, 1, f.Int(isUnique))
}

func TestReturnedJobsOfADeadWorkerSpendNoAttempt(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	returned, running := f.addUnique(), f.Add("slow", "{}")
	s := php.start()
	php.awaitReturns(1)
	f.WaitFor("the start", func() bool { return len(f.Events(running)) == 1 })

	const dead = 7
	f.Exec("INSERT INTO wp_queuety_queue_states (queue, paused) VALUES ('default', 1)")
	f.Exec("UPDATE wp_queuety_worker_claims SET worker_id = ?", dead)
	orphans, err := s.Store.Orphans(t.Context(), dead, nil)
	require.NoError(t, err)
	write := rows.Write{DeadWorker: dead}
	for _, orphan := range orphans {
		write.Entries = append(write.Entries, orphanEntry(orphan, false))
	}
	require.NoError(t, s.Store.Record(t.Context(), &write))

	assert.Equal(t, 2, f.Count("pending"))
	assert.Equal(t, []int{0, 1}, []int{f.Job(returned).Attempts, f.Job(running).Attempts})
	assert.Equal(t, 1, f.Int(isUnique))
}

func TestPlacePassesOnAtReturn(t *testing.T) {
	t.Parallel()
	for name, columns := range map[string]harness.Columns{
		"group":  {"concurrency_group": "g", "concurrency_limit": 2, "cost_units": 0},
		"budget": {"cost_units": 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, php := withStandIn(t)
			php.info.Constants.QueueBudgets = map[string]int{"default": 5}
			f.AddMany(5, "slow", "{}", columns)
			php.start()

			for returns := range 4 {
				php.awaitReturns(returns)
				f.WaitFor("the next start", func() bool { return len(php.starts()) >= returns+2 })
				f.passOver()
				require.Equal(t, returns+2, f.Count("processing"))
				php.proceed <- struct{}{}
			}
		})
	}
}

func TestClaimOfAnotherAttemptFreesNoPlace(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	f.Add("php", "{}", groupOfOne)
	php.start()
	php.awaitReturns(1)

	// This is how the row looks once it has been retried by hand, and one of the plugin's workers has claimed it.
	f.Exec("UPDATE wp_queuety_jobs SET attempts = 2")

	load, err := admission.ReadGroupLoad(t.Context(), f.config.Store.DB, "g")
	require.NoError(t, err)
	assert.Equal(t, admission.Load{Jobs: 1, Cost: 1}, load)
}

func TestGroupOfOneStaysWithItsWorkerUntilTheProcessHasEnded(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	f.AddMany(2, "php", "{}", groupOfOne)
	f.config.GoHandlers = nil
	php.start()
	php.awaitReturns(2)

	store, err := NewStore(t.Context(), f.Database(), []string{"other"})
	require.NoError(t, err)
	f.config.Store, f.config.PHP, f.config.GoHandlers = store, nil, []string{"quick"}
	f.start()
	elsewhere := harness.Columns{"queue": "other"}
	next := f.Add("quick", "{}", groupOfOne, elsewhere)
	f.WaitForStatus(f.Add("quick", "{}", elsewhere), "completed")
	assert.Equal(t, "pending", f.Job(next).Status)
	assert.Contains(t, f.why(next), "stays with the worker that ran its last job")

	php.end(succeeded)
	f.WaitForStatus(next, "completed")
}

func TestGoJobInAGroupOfOneWaitsForDeferredWork(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	f.Add("php", "{}", groupOfOne)
	next := f.Add("quick", "{}", groupOfOne)
	php.start()
	php.awaitReturns(1)
	f.WaitForStatus(next, "processing")
	f.passOver()
	assert.Empty(t, f.Events(next))

	php.end(succeeded)
	f.WaitForStatus(next, "completed")
}

func TestChangedDescriptionHandsAJobBackOnce(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	php.version = func() string {
		time.Sleep(3 * pollInterval) // a boot, during which the worker finds nothing pending
		return time.Now().String()   // as with a random backoff
	}
	f.Add("php", "{}")
	php.start()
	php.awaitReturns(1)

	id := f.Add("php", "{}")
	php.awaitReturns(2)
	php.end(succeeded)

	assert.Equal(t, 1, f.WaitForStatus(id, "completed").Attempts)
	assert.Equal(t, []string{"started", "completed"}, f.Events(id))
	php.locked(func() { assert.Equal(t, 3, php.offered) })
}

func TestNextStepWaitsForDeferredWorkAndNotForABranchThatStillRuns(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	f.Exec("INSERT INTO wp_queuety_workflows (id, name, status, state, total_steps) VALUES (1, 'w', 'running', '{}', 2)")
	step := func(index int) harness.Columns { return harness.Columns{"workflow_id": 1, "step_index": index} }
	f.Add("php", "{}", step(0))
	f.Add("slow", "{}", step(0))
	php.start()
	php.awaitReturns(1)

	next := f.Add("php", "{}", step(1))
	f.WaitForStatus(next, "processing")
	f.passOver()
	assert.NotContains(t, php.starts(), next)

	php.end(succeeded)
	f.WaitFor("the next step", func() bool { return slices.Contains(php.starts(), next) })
}

func TestBurialOfAGoJobFindsAListenerThatWasJustAdded(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	php.start()

	php.listens.Store(true)
	f.Add("quick", "unreadable")

	f.WaitFor("the hook", func() bool { return php.burials.Load() == 1 })
}

func TestDescriptionThatArrivesWithinARoundLetsNoJobOvertake(t *testing.T) {
	t.Parallel()
	f, php := withStandIn(t)
	answer := make(chan struct{})
	php.version = func() string { <-answer; return "" }
	s := newSource(f.config)
	require.NoError(t, s.joinFleet(t.Context()))
	isOffered := func() bool {
		h, _, err := s.catalog.lookUp(t.Context(), "php", true)
		require.NoError(t, err)
		return h != nil
	}
	require.False(t, isOffered())

	close(answer)
	s.catalog.asking.Wait()

	assert.False(t, isOffered(), "its first job has been stepped over")
	require.NoError(t, s.catalog.beginRound(t.Context()))
	assert.True(t, isOffered())
}
