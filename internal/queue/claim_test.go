package queue

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/backlog"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestLargePayloadsAreBoundedInAClaimAndInMemoryAndHoldUpNoSmallJob(t *testing.T) {
	t.Parallel()
	const size, large = 8 << 20, 12
	f := newFixture(t, Forever)
	f.config.Slots = 64
	for range large {
		// Spaces, since parsing many megabytes of text takes a minute under the race detector.
		f.Exec(`INSERT INTO wp_queuety_jobs (handler, payload, available_at) VALUES ('held', CONCAT('{}', REPEAT(' ', ? - 2)), UTC_TIMESTAMP())`, size)
	}
	small := f.Add("quick", "{}")
	f.start()

	f.WaitForStatus(small, "completed")
	assert.Equal(t, largePayloads/size, f.Count("processing"))
	assert.Equal(t, largePayloads/size, f.Int("SELECT COUNT(DISTINCT token) FROM wp_queuety_worker_claims"), "each has a claim of its own")

	close(f.release)
	f.WaitFor("all jobs", func() bool { return f.Count("completed") == large+1 })
}

func TestJobThatChangesBetweenItsReadAndItsLockIsNotClaimed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Flush)
	changes := []string{"attempts = 1", "status = 'buried'", "available_at = '2037-01-01'", "created_at = '2020-01-01'", "error_message = ''"}
	first := f.AddMany(len(changes), "quick", "{}")
	s := newSource(f.config)
	require.NoError(t, s.joinFleet(t.Context()))
	r := &round{Source: s, ctx: t.Context(), measureRoom: func() engine.Room { return engine.Room{Idle: len(changes)} }}
	require.NoError(t, r.find())
	require.NoError(t, r.load())

	for i, change := range changes {
		f.Exec("UPDATE wp_queuety_jobs SET "+change+" WHERE id = ?", first+int64(i))
	}
	require.NoError(t, r.claim())

	require.Len(t, r.batch.Tasks, 1)
	assert.Equal(t, "processing", f.Job(first+4).Status)
}

func TestHandlersThatTakeAllTheirConnectionsStarveNoClaimResultOrHeartbeat(t *testing.T) {
	t.Parallel()
	const handlers = 12
	f := newFixture(t, Forever)
	registry := jobs.NewRegistry()
	jobs.Register(registry, "quick", func(context.Context, *jobs.Job, struct{}) error { return nil })
	jobs.Register(registry, "held", func(ctx context.Context, _ *jobs.Job, _ struct{}) error {
		_, err := jobs.Dispatch(ctx, jobs.Request{Handler: "slow"})
		return err
	})
	f.config.Go, f.config.Slots = goRunner(registry, f.config.Store), handlers+1
	gate, err := f.DB.SQL.Conn(t.Context())
	require.NoError(t, err)
	defer gate.Close()
	_, err = gate.ExecContext(t.Context(), "DO GET_LOCK(DATABASE(), 0)")
	require.NoError(t, err)
	f.AddMany(handlers, "held", "{}")
	f.Exec(`CREATE TRIGGER slow BEFORE INSERT ON wp_queuety_jobs FOR EACH ROW
		IF NEW.handler = 'slow' THEN DO GET_LOCK(DATABASE(), 120), RELEASE_LOCK(DATABASE()); END IF`)
	f.start()
	f.WaitFor("the handlers", func() bool { return f.Int("SELECT COUNT(*) FROM wp_queuety_logs") == handlers })

	f.WaitForStatus(f.Add("quick", "{}"), "completed")

	assert.Equal(t, handlers, f.Count("processing"))
	_, err = gate.ExecContext(t.Context(), "DO RELEASE_LOCK(DATABASE())")
	require.NoError(t, err)
	f.WaitFor("the handlers to end", func() bool { return f.Count("completed") == handlers+1 })
}

func TestFlushNamesWhatTheOldestJobOfEachHandlerWaitsFor(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Flush)
	api := harness.Columns{"concurrency_group": "api", "concurrency_limit": 1}
	running := f.Add("other", "{}", api, harness.Columns{"status": "processing"})
	f.AddMany(2, "quick", "{}", api)
	f.Add("held", "{}", harness.Columns{"depends_on": running})
	f.Add("other", "{}")

	waiting, err := f.run().Waiting(t.Context())

	require.NoError(t, err)
	assert.Equal(t, []Waiting{
		{Handler: "held", Jobs: 1, Reason: "another job or a workflow"},
		{Handler: "other", Jobs: 1, Reason: "a worker that has this handler"},
		{Handler: "quick", Jobs: 2, Reason: "the concurrency group api"},
	}, waiting)
}

func TestNoModeSpinsOnceTheJobsThatWaitedAreGone(t *testing.T) {
	t.Parallel()
	admission := admission.New(nil, slog.New(slog.DiscardHandler))
	need := rows.Need{Group: "g", GroupLimit: 1}
	admission.Start(1, admission.Decide(need))
	admission.Decide(need)
	require.Zero(t, admission.NextChance(time.Hour), "the meter is due to be read")

	for _, mode := range []Mode{Forever, Flush, Once} {
		var batch engine.Batch
		(&Source{Config: Config{Mode: mode}, admission: admission, backlog: backlog.New(nil, 1)}).rest(&batch, false)
		assert.Equal(t, pollInterval, batch.Wait, mode)
	}
}
