package queue

import (
	"context"
	"errors"
	"fmt"
	"strings"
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
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

type call struct {
	Key        string
	Fail       bool
	RetryAfter *time.Duration
	at         time.Time
}

// quotaFixture has the handlers a and b under the declared quotas, and keeps their calls.
type quotaFixture struct {
	*fixture
	callsMu sync.Mutex
	calls   []call
}

func underQuota(t *testing.T, mode Mode, declarations ...string) *quotaFixture {
	t.Helper()
	f := &quotaFixture{fixture: newFixture(t, mode)}
	var options []jobs.Option
	for _, declaration := range declarations {
		options = append(options, jobs.Quota(declaration))
	}
	registry := jobs.NewRegistry()
	f.config.GoHandlers = []string{"a", "b"}
	for _, name := range []string{"a", "b", "both"} {
		jobs.Register(registry, name, func(_ context.Context, _ *jobs.Job, c call) error {
			f.callsMu.Lock()
			defer f.callsMu.Unlock()
			c.at = time.Now()
			if f.calls = append(f.calls, c); c.RetryAfter != nil {
				return fmt.Errorf("send: %w", jobs.RetryAfter(*c.RetryAfter))
			} else if c.Fail {
				return errors.New("refused")
			}
			return nil
		}, options...)
	}
	f.config.Go = goRunner(registry, f.config.Store)
	return f
}

// age moves all that the quotas have counted and held into the past.
func (f *quotaFixture) age(by time.Duration) {
	const back = " - INTERVAL ? SECOND"
	f.Exec("UPDATE wp_queuety_worker_quota_keys SET ended_at = ended_at"+back+", held_until = held_until"+back, by.Seconds(), by.Seconds())
	f.Exec("UPDATE wp_queuety_worker_quota_spends SET ended_at = ended_at"+back+", expires_at = expires_at"+back+" ORDER BY ended_at", by.Seconds(), by.Seconds())
}

// flushed returns how many calls a flush makes.
func (f *quotaFixture) flushed() int {
	f.calls = nil
	f.run()
	return len(f.calls)
}

// claimed has a worker claim what it can, and neither run nor record it.
func (f *quotaFixture) claimed() (*Source, []engine.Task) {
	s := newSource(f.config)
	require.NoError(f.T, s.joinFleet(f.T.Context()))
	r := &round{Source: s, ctx: f.T.Context(), measureRoom: func() engine.Room { return engine.Room{Idle: 10} }}
	require.NoError(f.T, r.run())
	return s, r.batch.Tasks
}

func TestQuotaCountsEveryAttemptOfItsHandlersInEachWindow(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Flush, "api 4/1m 6/1d --per=key")
	f.AddMany(2, "a", `{"key":"x","fail":true}`)
	f.AddMany(9, "b", `a:1:{s:3:"key";s:1:"x";}`)
	f.Add("b", `{"key":"X"}`)
	f.Add("b", `{"key":"x "}`)

	assert.Equal(t, 4+2, f.flushed())
	assert.Equal(t, 7, f.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'pending' AND attempts = 0"))
	f.age(50 * time.Second)
	assert.Zero(t, f.flushed())
	f.age(11 * time.Second)
	assert.Equal(t, 2, f.flushed())

	f.Exec("TRUNCATE wp_queuety_jobs")
	f.Exec("TRUNCATE wp_queuety_logs")
	f.AddMany(9, "a", `{"key":"x"}`)
	f.age(time.Hour)
	waiting, err := f.run().Waiting(t.Context())
	require.NoError(t, err)
	assert.Equal(t, `the quota api, key "x", at 6/1d`, waiting[0].Reason)
	assert.InDelta(t, 23*3600-61, waiting[0].For.Seconds(), 30)

	f.age(23*time.Hour - 30*time.Second)
	assert.Equal(t, 4, f.flushed(), "only the first four have left the day")
	f.Exec("TRUNCATE wp_queuety_jobs")
	f.age(25 * time.Hour)
	f.run()
	for _, table := range []string{"keys", "spends", "running"} {
		assert.Zero(t, f.Int("SELECT COUNT(*) FROM wp_queuety_worker_quota_"+table), table)
	}
}

func TestHeavyJobKeepsItsTurnAndOneThatCannotFitIsBuried(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Flush, "api 10/1h --per=key --units=n")
	f.Add("a", `{"key":"x","n":6}`)
	heavy := f.Add("a", `{"key":"x","n":[1,2,3,4,5,6,7]}`)
	f.AddMany(600, "b", `{"key":"x"}`)
	other := f.Add("b", `{"key":"y","padding":"`+strings.Repeat("p", 20_000)+`"}`)
	tooHeavy, negative := f.Add("a", `{"key":"x","n":11}`), f.Add("a", `{"key":"x","n":-1}`)

	assert.Equal(t, 2, f.flushed())
	assert.Equal(t, "completed", f.Job(other).Status)
	assert.Equal(t, "Not run: it takes 11 units, and quota api allows only 10/1h.", *f.Job(tooHeavy).ErrorMessage)
	assert.Equal(t, "buried", f.Job(negative).Status)

	f.age(time.Hour)
	assert.Equal(t, 1+3, f.flushed())
	assert.Equal(t, "completed", f.Job(heavy).Status)
}

func TestJobTakesFromAllItsQuotasOrFromNone(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Flush, "all 3/1h", "each 1/1h --per=key")
	for _, key := range "xxxxyyzw" {
		f.Add("a", fmt.Sprintf(`{"key":"%c"}`, key))
	}
	assert.Equal(t, 3, f.flushed())
	assert.Equal(t, []string{"all:=3", "each:x=1", "each:y=1", "each:z=1"},
		f.Column("SELECT CONCAT(meter, '=', spent) FROM wp_queuety_worker_quota_keys ORDER BY meter"))
}

func TestOperatorsQuotaTakesThePlaceOfTheDeclaredOne(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Flush, "api 1/1h")
	quotas, err := policy.AddQuota(nil, "api 9/1h --concurrent=3")
	require.NoError(t, err)
	require.NoError(t, admission.SaveQuotaRule(t.Context(), f.config.Store.DB, admission.QuotaRule{Source: rows.FromOperator, Name: "api", Quotas: quotas}))
	f.AddMany(20, "a", "{}")

	_, first := f.claimed()
	_, second := f.claimed()
	assert.Len(t, first, 3)
	assert.Empty(t, second)
}

func TestUnitsOfADeadWorkerAreHeldFromItsRecoveryAndAgainIfItWakes(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Flush, "api 2/1m")
	f.AddMany(9, "a", "{}")
	stalled, tasks := f.claimed()
	require.Len(t, tasks, 2)

	f.Exec("TRUNCATE wp_queuety_worker_claims")
	assert.Zero(t, f.flushed())
	assert.Equal(t, 2, f.Int("SELECT COUNT(*) FROM wp_queuety_worker_quota_running"), "the worker is alive")

	// This is what a worker that knows no quotas leaves when it recovers the jobs.
	f.Exec("DELETE FROM wp_queuety_worker_workers")
	f.Exec("UPDATE wp_queuety_jobs SET status = 'pending'")
	assert.Zero(t, f.flushed())
	assert.Zero(t, f.flushed(), "the window has only begun")
	f.age(time.Minute)

	var late rows.Write
	for _, task := range tasks {
		j := task.(*job)
		late.Entries = append(late.Entries, &rows.Entry{Event: rows.Completed, Job: &j.Job, Charges: j.charges, Began: len(late.Entries) == 0})
	}
	require.NoError(t, stalled.Store.Record(t.Context(), &late))
	assert.Equal(t, 1, f.flushed(), "one of the two had begun")
}

func TestChargesAreEndedByTheirOwnSourceUntilTheirWorkerIsDismissed(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Flush, "api 9/1m")
	f.AddMany(2, "a", "{}")
	s, tasks := f.claimed()
	lost := tasks[0].(*job)
	require.NoError(t, s.Store.DB.Transact(t.Context(), func(tx *database.Tx) error {
		return admission.StoreCharges(t.Context(), tx, s.Fleet.ID, []admission.Charged{{Token: 7, Charges: lost.charges}})
	}))
	runningAfter := func(asker *Source) int {
		require.NoError(t, asker.spendAbandoned(t.Context()))
		return f.Int("SELECT COUNT(*) FROM wp_queuety_worker_quota_running")
	}
	assert.Equal(t, 3, runningAfter(s))
	s.claimed.remove(lost)
	assert.Equal(t, 2, runningAfter(s), "the other source's stays")

	f.Exec("UPDATE wp_queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 HOUR")
	assert.Equal(t, 2, runningAfter(newSource(f.config)), "after an outage every worker is silent")
	require.NoError(t, fleet.Dismiss(t.Context(), s.Store.DB, s.Fleet.ID))
	assert.Zero(t, runningAfter(newSource(f.config)))
	assert.Equal(t, 3, f.Int("SELECT spent FROM wp_queuety_worker_quota_keys"))
}

func TestJobThatIsHandedBackGivesItsUnitsBackUnlessItBegan(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Flush, "api 3/1h")
	f.AddMany(9, "a", "{}")
	s, tasks := f.claimed()
	s.running, s.recording, s.wakeWorker = t.Context(), t.Context(), func() {}
	tasks[0].Run(t.Context())
	for _, task := range tasks {
		task.Finish(t.Context(), attempt.Result{Verdict: attempt.NotStarted})
	}
	require.True(t, s.writeBatch(s.recorder.nextBatch()))

	assert.Equal(t, 2, f.flushed())
}

func TestRetryAfterHoldsTheKeyAndCostsNoAttemptForABoundedTime(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Flush, "api 100/1s --per=key")
	f.config.Slots = 1
	refused := f.Add("a", fmt.Sprintf(`{"key":"x","retryAfter":%d}`, 1000*time.Hour), harness.Columns{"max_attempts": 1})
	f.Add("b", `{"key":"x"}`)
	f.Add("a", `{"key":"y"}`)
	heldFor := func() int {
		return f.Int("SELECT TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), held_until) FROM wp_queuety_worker_quota_keys WHERE meter = 'api:x'")
	}

	assert.Equal(t, 2, f.flushed())
	assert.Equal(t, "y", f.calls[1].Key)
	assert.InDelta(t, (24 * time.Hour).Seconds(), heldFor(), 60)
	assert.Zero(t, f.Job(refused).Attempts)

	f.age(24*time.Hour + time.Hour)
	f.Exec(`UPDATE wp_queuety_jobs SET payload = '{"key":"x","retryAfter":0}' WHERE id = ?`, refused)
	var backoffs []int
	for range admission.FreeRetries {
		assert.Equal(t, "pending", f.Job(refused).Status)
		require.Equal(t, 1, f.flushed())
		backoffs = append(backoffs, f.Int("SELECT backoff FROM wp_queuety_worker_quota_keys WHERE meter = 'api:x'"))
		f.age(time.Duration(heldFor()+2) * time.Second)
	}
	assert.Equal(t, []int{5, 10, 20, 40, 80, 160, 300, 300}, backoffs[:8])
	assert.Equal(t, "send: told to retry later", *f.Job(refused).ErrorMessage)
}

func TestRetryAfterHoldsAHandlerThatHasNoQuota(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Flush)
	f.config.Slots = 1
	f.Add("a", fmt.Sprintf(`{"retryAfter":%d}`, time.Hour))
	f.Add("a", "{}")
	other := f.Add("b", "{}")

	assert.Equal(t, 2, f.flushed())
	assert.Equal(t, "completed", f.Job(other).Status)
}

func TestJobsThatWaitInLineDoNotStartAfterAHold(t *testing.T) {
	t.Parallel()
	for _, quotas := range [][]string{{"api 9999/1h"}, nil} {
		f := underQuota(t, Flush, quotas...)
		f.AddMany(300, "a", "{}")
		f.AddMany(300, "a", fmt.Sprintf(`{"retryAfter":%d}`, time.Hour))

		assert.LessOrEqual(t, f.flushed(), 300+2*f.config.Slots, quotas)
	}
}

func TestHeavyJobIsNotOvertakenForEverByAWorkerThatCannotSeeIt(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Forever, "api 10/1h --units=n")
	// Each has one handler, and the light jobs come so that the window is never empty.
	light, heavy := f.config, f.config
	light.GoHandlers, light.Mode, heavy.GoHandlers = []string{"a"}, Flush, []string{"b"}
	runLight := func() int {
		f.age(31 * time.Minute)
		f.AddMany(5, "a", "{}")
		f.config = light
		return f.flushed()
	}
	require.Equal(t, 5, runLight())
	id := f.Add("b", `{"n":10}`)
	s := newSource(heavy)
	require.NoError(t, s.joinFleet(t.Context()))
	look := func() []engine.Task {
		s.admission.Invalidate()
		var tasks []engine.Task
		for range 3 {
			r := &round{Source: s, ctx: t.Context(), measureRoom: func() engine.Room { return engine.Room{Idle: 1} }}
			require.NoError(t, r.run())
			tasks = append(tasks, r.batch.Tasks...)
		}
		return tasks
	}
	for range 2 {
		require.Empty(t, look())
		require.Equal(t, 5, runLight())
	}
	require.Empty(t, look())
	f.Exec("UPDATE wp_queuety_worker_quota_keys SET turn_until = turn_until + INTERVAL 1 HOUR") // however slow this test is

	assert.Zero(t, runLight())
	f.age(31 * time.Minute)
	assert.Len(t, look(), 1)
	assert.Equal(t, "processing", f.Job(id).Status)
	look()
	assert.Zero(t, f.Int("SELECT COUNT(*) FROM wp_queuety_worker_quota_keys WHERE turn_until > UTC_TIMESTAMP(6)"))
}

func TestFleetNeverOverfillsAWindow(t *testing.T) {
	t.Parallel()
	const most, window, keys, each = 5, 200 * time.Millisecond, 3, 40
	f := underQuota(t, Forever, fmt.Sprintf("api %d/%s --per=key", most, window))
	for range 3 {
		f.start()
	}
	for key := range keys {
		f.AddMany(each, "a", fmt.Sprintf(`{"key":"%d"}`, key))
	}
	f.WaitFor("all jobs", func() bool { return f.Count("completed") == keys*each })

	f.callsMu.Lock()
	defer f.callsMu.Unlock()
	starts := map[string][]time.Time{}
	for _, c := range f.calls {
		if earlier := starts[c.Key]; len(earlier) >= most {
			assert.GreaterOrEqual(t, c.at.Sub(earlier[len(earlier)-most]), window)
		}
		starts[c.Key] = append(starts[c.Key], c.at)
	}
}

func TestLockedJobHoldsUpNoOtherUnderAQuota(t *testing.T) {
	t.Parallel()
	f := underQuota(t, Forever, "api 100/1h --per=key")
	locked := f.AddMany(10, "a", `{"key":"x"}`)
	other := f.Add("a", `{"key":"y"}`)
	tx, err := f.DB.SQL.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), "UPDATE wp_queuety_jobs SET priority = priority WHERE id = ?", locked)
	require.NoError(t, err)
	f.start()

	f.WaitForStatus(other, "completed")
	require.NoError(t, tx.Rollback())
	f.WaitForStatus(locked, "completed")
}
