package jobstest_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/jobs/jobstest"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func TestOutcomes(t *testing.T) {
	t.Parallel()
	reg := jobs.NewRegistry()
	jobs.Register(reg, "h", func(ctx context.Context, _ *jobs.Job, p struct{ Do string }) (err error) {
		switch p.Do {
		case "panic":
			panic("oops")
		case "hang":
			<-ctx.Done()
			return ctx.Err()
		case "dispatch":
			_, err = jobs.Dispatch(ctx, jobs.Request{Handler: "next", Payload: 7})
			return err
		}
		return map[string]error{"fail": io.EOF, "bury": jobs.Bury(io.EOF), "snooze": jobs.Snooze(time.Hour), "wait": jobs.RetryAfter(0)}[p.Do]
	}, jobs.MaxAttempts(2), jobs.Backoff(5*time.Second))

	for _, c := range []struct {
		payload string
		attempt int
		outcome jobstest.Outcome
		delay   time.Duration
		err     string
	}{
		{``, 0, jobstest.Completed, 0, ""},
		{`{"do":"fail"}`, 0, jobstest.Retried, 5 * time.Second, "EOF"},
		{`{"do":"fail"}`, 2, jobstest.Buried, 0, "EOF"},
		{`{"do":"bury"}`, 0, jobstest.Buried, 0, "EOF"},
		{`{"do":"snooze"}`, 2, jobstest.Snoozed, time.Hour, "snoozed"},
		{`{"do":"wait"}`, 2, jobstest.Held, 0, "retry later"},
		{`{"do":"panic"}`, 0, jobstest.Retried, 5 * time.Second, "panic: oops"},
		{`{"do":"hang","__queuety_runtime":{"timeout_seconds":1}}`, 2, jobstest.Buried, 0, "maximum execution time"},
		{`{"do":"dispatch"}`, 2, jobstest.Buried, 0, "bare scalar"},
		{`{"do":true}`, 0, jobstest.Buried, 0, "does not fit"},
		{`{broken`, 0, jobstest.Buried, 0, "unreadable"},
	} {
		result, err := jobstest.Run(t.Context(), reg, jobstest.Job{Handler: "h", Payload: c.payload, Attempt: c.attempt})
		require.NoError(t, err)
		assert.Equal(t, jobstest.Result{Outcome: c.outcome, Delay: c.delay, Err: result.Err}, result, c.payload)
		if c.err == "" {
			require.NoError(t, result.Err)
		} else {
			require.ErrorContains(t, result.Err, c.err)
		}
	}

	result, _ := jobstest.Run(t.Context(), reg, jobstest.Job{Handler: "h", Payload: `{"do":"bury"}`})
	require.ErrorIs(t, result.Err, io.EOF)
	_, err := jobstest.Run(t.Context(), reg, jobstest.Job{Handler: "other"})
	require.ErrorContains(t, err, `"other" is not registered`)
	_, err = jobstest.Run(t.Context(), reg, jobstest.Job{Handler: "h", Options: map[string]any{"bad": func() {}}})
	require.ErrorContains(t, err, `option "bad"`)
}

func TestHandlerThatLacksADatabaseOrALimiterIsToldTheCure(t *testing.T) {
	t.Parallel()
	reg := jobs.NewRegistry()
	jobs.Register(reg, "queries", func(ctx context.Context, _ *jobs.Job, _ struct{}) error {
		site := wpdb.FromContext(ctx)
		if site.Prefix == "own_" {
			return nil
		}
		return site.DB.QueryRowContext(ctx, "SELECT 1 FROM "+site.Prefix+"posts").Scan(new(int))
	})
	jobs.Register(reg, "asks", func(ctx context.Context, _ *jobs.Job, _ struct{}) error {
		_, err := limiter.FromContext(ctx).IsLimited(ctx, "asks")
		return err
	})
	for handler, cure := range map[string]string{"queries": "wpdb.NewContext", "asks": "limiter.NewContext"} {
		result, err := jobstest.Run(t.Context(), reg, jobstest.Job{Handler: handler})
		require.NoError(t, err)
		require.ErrorContains(t, result.Err, cure)
	}

	result, err := jobstest.Run(wpdb.NewContext(t.Context(), &wpdb.Site{Prefix: "own_"}), reg, jobstest.Job{Handler: "queries"})
	require.NoError(t, err)
	assert.Equal(t, jobstest.Completed, result.Outcome)
}
