package queue

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

// dump copies tables, and returns a function that puts their rows back.
func (f *fixture) dump(tables ...string) (restore func()) {
	for _, table := range tables {
		f.Exec("CREATE TABLE dump_" + table + " AS SELECT * FROM wp_queuety_" + table)
	}
	return func() {
		tx := f.DB.SQL.MustBeginTx(f.T.Context(), nil)
		for _, table := range tables {
			tx.MustExecContext(f.T.Context(), "DELETE FROM wp_queuety_"+table)
			tx.MustExecContext(f.T.Context(), "INSERT INTO wp_queuety_"+table+" SELECT * FROM dump_"+table)
		}
		require.NoError(f.T, tx.Commit())
	}
}

func TestRestoredClaimsOfALiveWorkerRunAgainAndFreeTheirGroup(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Forever)
	first := f.AddMany(3, "held", "{}", harness.Columns{"concurrency_group": "g", "concurrency_limit": 2, "max_attempts": 1})
	f.start()
	f.WaitFor("two starts", func() bool { return f.Int("SELECT COUNT(*) FROM wp_queuety_logs") == 2 })
	restore := f.dump("jobs", "logs", "worker_claims")
	close(f.release)
	f.WaitFor("the first runs", func() bool { return f.Count("completed") == 3 })

	restore()

	f.WaitFor("the second runs", func() bool { return f.Count("completed") == 3 })
	assert.Equal(t, []string{"started", "retried", "started", "completed"}, f.Events(first))
	assert.Equal(t, 1, f.Int("SELECT MAX(attempts) FROM wp_queuety_jobs"))
}

func TestJobsWhoseClaimsAloneAreRestoredAwayAreNotStranded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Forever)
	id := f.Add("held", "{}", harness.Columns{"max_attempts": 1})
	f.start()
	f.WaitFor("the start", func() bool { return len(f.Events(id)) == 1 })

	f.Exec("DELETE FROM wp_queuety_worker_claims")

	f.WaitFor("the second start", func() bool { return len(f.Events(id)) == 3 })
	f.Exec("DELETE FROM wp_queuety_worker_claims")
	close(f.release)
	assert.Equal(t, 1, f.WaitForStatus(id, "completed").Attempts)
}

func TestResultIsNotWrittenToAnotherJobThatTookItsID(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Forever)
	id := f.Add("held", "{}", harness.Columns{"created_at": "2020-01-01"})
	f.start()
	f.WaitFor("the start", func() bool { return len(f.Events(id)) == 1 })

	// This is how the row looks after a truncation, once one of the plugin's workers has claimed a new job.
	f.Exec("UPDATE wp_queuety_jobs SET handler = 'other', created_at = NOW()")
	close(f.release)

	f.WaitFor("the result", func() bool { return f.logged("result dropped") || f.Job(id).Status != "processing" })
	assert.Equal(t, "processing", f.Job(id).Status)
}

// describing calls a function before each description, as a slow config() would let others act.
type describing struct {
	attempt.Runner
	before func()
}

func (d describing) Describe(ctx context.Context, name string) (attempt.Handler, error) {
	d.before()
	return d.Runner.Describe(ctx, name)
}

func TestStaleJobsThatAreRefreshedOrLockedDuringTheirRecoveryAreLeftAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Recover)
	live := f.AddMany(3, "quick", "{}", harness.Columns{"status": "processing", "attempts": 1, "reserved_at": "2020-01-01"})
	f.config.Go = describing{f.config.Go, func() { f.Exec("UPDATE wp_queuety_jobs SET reserved_at = NOW() WHERE id = ?", live) }}
	holder := f.DB.SQL.MustBeginTx(t.Context(), nil)
	holder.MustExecContext(t.Context(), "UPDATE wp_queuety_jobs SET priority = 1 WHERE id = ?", live+1)

	_, err := newSource(f.config).recoverStale(t.Context())

	require.NoError(t, err)
	require.NoError(t, holder.Rollback())
	assert.Equal(t, []string{"processing", "processing", "pending"}, []string{f.Job(live).Status, f.Job(live + 1).Status, f.Job(live + 2).Status})
}

// callbacksOnly stands in for a pool of PHP processes that has no job to run.
type callbacksOnly struct {
	attempt.Site
	runs atomic.Int64
}

func (*callbacksOnly) Info() *site.Info    { return &site.Info{Constants: site.DefaultConstants()} }
func (*callbacksOnly) BootError() error    { return nil }
func (*callbacksOnly) InMaintenance() bool { return false }
func (*callbacksOnly) Close()              {}

func (c *callbacksOnly) RunCallback(_ context.Context, callback attempt.Callback) error {
	if c.runs.Add(1); callback.Kind == "then" {
		return attempt.ErrConnectionLost
	}
	return nil
}

func TestRestoredCallbackOfALiveWorkerRuns(t *testing.T) {
	t.Parallel()
	f, php := newFixture(t, Forever), &callbacksOnly{}
	f.config.PHP = php
	s := f.start()

	f.Exec(`INSERT INTO wp_queuety_worker_callbacks (callback, worker_id) VALUES ('{"kind":"finally"}', ?)`, s.Fleet.ID)

	f.WaitFor("the callback", func() bool { return f.Int("SELECT COUNT(*) FROM wp_queuety_worker_callbacks") == 0 })
	assert.EqualValues(t, 1, php.runs.Load())
}

func TestCallbackThatAlwaysLosesItsConnectionIsGivenUpAcrossWorkers(t *testing.T) {
	t.Parallel()
	f, php := newFixture(t, Flush), &callbacksOnly{}
	f.config.PHP = php
	batch := f.Exec(`INSERT INTO wp_queuety_batches (total_jobs, pending_jobs, failed_job_ids, options) VALUES (1, 1, '[]', '{"then":"A","finally":"B"}')`)
	f.Add("quick", "{}", harness.Columns{"batch_id": batch})

	for range callbackTries + 1 {
		f.run()
	}

	assert.EqualValues(t, callbackTries+1, php.runs.Load(), "the one after it runs too")
	assert.True(t, f.logged("a callback is given up"))
	assert.Zero(t, f.Int("SELECT COUNT(*) FROM wp_queuety_worker_callbacks"))
}
