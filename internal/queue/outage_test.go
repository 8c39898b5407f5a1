package queue

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

// request is a payload: the job gets each of the Answers, and fails unless the last is 200 or it Copes.
type request struct {
	Answers    []int
	RetryAfter string
	Copes      bool
}

func (r request) RoundTrip(sent *http.Request) (*http.Response, error) {
	status, err := strconv.Atoi(sent.URL.Path[1:])
	return &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {r.RetryAfter}}, Body: http.NoBody}, err
}

// apiFixture has one slot, and the handler "call". Time passes only in wait.
type apiFixture struct {
	*quotaFixture
	ran []int64
}

func withAPI(t *testing.T, options ...jobs.Option) *apiFixture {
	t.Helper()
	f := &apiFixture{quotaFixture: &quotaFixture{fixture: newFixture(t, Flush)}}
	registry := jobs.NewRegistry()
	jobs.Register(registry, "call", func(ctx context.Context, job *jobs.Job, r request) error {
		f.ran = append(f.ran, job.ID)
		var status int
		for _, status = range r.Answers {
			sent, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("https://user:secret@api.test/", status), nil)
			response, err := jobs.Transport(r).RoundTrip(sent)
			if err != nil || response.Body.Close() != nil {
				return jobs.Bury(err)
			}
		}
		if status == http.StatusOK || r.Copes {
			return nil
		}
		return fmt.Errorf("got %d", status)
	}, options...)
	f.config.Slots, f.config.GoHandlers, f.config.Go = 1, []string{"call"}, goRunner(registry, f.config.Store)
	// However slow the test is, no hold and no delay runs out by itself.
	f.Exec(`CREATE TRIGGER slow_holds BEFORE UPDATE ON wp_queuety_worker_quota_keys FOR EACH ROW
		SET NEW.held_until = NEW.held_until + INTERVAL IF(NEW.held_until > UTC_TIMESTAMP(6) AND NOT NEW.held_until <=> OLD.held_until, 1, 0) HOUR`)
	f.Exec(`CREATE TRIGGER slow_delays BEFORE UPDATE ON wp_queuety_jobs FOR EACH ROW
		SET NEW.available_at = NEW.available_at + INTERVAL IF(NEW.available_at > OLD.available_at AND NEW.available_at > UTC_TIMESTAMP(), 1, 0) DAY`)
	return f
}

func (f *apiFixture) add(n int, payload string) {
	for range n {
		f.Add("call", payload, harness.Columns{"max_attempts": 1})
	}
}

// tried returns the jobs that a flush runs.
func (f *apiFixture) tried() []int64 {
	f.ran = nil
	f.run()
	return f.ran
}

// wait lets all holds and delays run out.
func (f *apiFixture) wait() {
	f.Exec("UPDATE wp_queuety_worker_quota_keys SET held_until = UTC_TIMESTAMP(6) - INTERVAL 1 SECOND WHERE held_until IS NOT NULL")
	f.Exec("UPDATE wp_queuety_jobs SET available_at = UTC_TIMESTAMP() - INTERVAL 1 SECOND")
}

// claims returns how many jobs a new worker takes. It neither runs nor records them.
func (f *apiFixture) claims() (tasks int) {
	s := newSource(f.config)
	require.NoError(f.T, s.joinFleet(f.T.Context()))
	for range 3 {
		r := &round{Source: s, ctx: f.T.Context(), measureRoom: func() engine.Room { return engine.Room{Idle: 10} }}
		require.NoError(f.T, r.run())
		tasks += len(r.batch.Tasks)
	}
	return tasks
}

func (f *apiFixture) holds() []*admission.HoldState {
	holds, err := admission.Holds(f.T.Context(), f.config.Store.DB, 10)
	require.NoError(f.T, err)
	return holds
}

func TestJobWithoutAQuotaWaitsAloneForAsLongAsItWasTold(t *testing.T) {
	t.Parallel()
	f := withAPI(t)
	for _, payload := range []string{
		`{"answers":[429],"retryAfter":"3600"}`, `{"answers":[503]}`, `{"answers":[429],"copes":true}`,
		`{"answers":[403]}`, `{"answers":[500]}`, `{"answers":[503,500]}`, `{"answers":[503,200]}`,
	} {
		f.add(1, payload)
	}

	assert.Len(t, f.tried(), 7)
	assert.Equal(t, []string{"pending 0", "pending 0", "completed 1", "buried 1", "buried 1", "buried 1", "completed 1"},
		f.Column("SELECT CONCAT(status, ' ', attempts) FROM wp_queuety_jobs ORDER BY id"))
	assert.WithinDuration(t, time.Now().Add(25*time.Hour), f.Job(1).AvailableAt, 5*time.Minute)
	assert.Empty(t, f.holds())
	assert.JSONEq(t, `{"message":"This attempt is not counted (1 of 20), because api.test answered 429: got 429","free_retry":true,"status":429,"host":"api.test"}`,
		f.Column("SELECT context FROM wp_queuety_logs WHERE job_id = 1 AND event = 'retried'")[0])
}

func TestOneBadJobHoldsNothingAndIsBuriedInTheEnd(t *testing.T) {
	t.Parallel()
	f := withAPI(t)
	f.config.Mode = Forever
	f.Exec("DROP TRIGGER slow_delays")
	f.Exec("CREATE TRIGGER no_delays BEFORE UPDATE ON wp_queuety_jobs FOR EACH ROW SET NEW.available_at = OLD.available_at")
	f.add(1, `{"answers":[503]}`)
	f.start()

	f.WaitForStatus(1, "buried")
	assert.Equal(t, admission.FreeRetries+1, f.Int("SELECT COUNT(*) FROM wp_queuety_logs WHERE event = 'started'"))
	assert.Empty(t, f.holds())
}

func TestOutageIsProbedByOneJobAfterAnotherUntilOneSucceeds(t *testing.T) {
	t.Parallel()
	for bucket, options := range map[rows.Bucket][]jobs.Option{"!handler:call": nil, "api:x": {jobs.Quota("api 999/1s --per=key")}} {
		t.Run(string(bucket), func(t *testing.T) {
			t.Parallel()
			f := withAPI(t, options...)
			f.add(7, `{"answers":[503],"key":"x"}`)
			require.Equal(t, []int64{1, 2, 3, 4, 5}, f.tried())
			assert.Empty(t, f.tried())
			first := f.holds()[0]
			assert.Equal(t, bucket, first.Bucket)
			assert.Equal(t, admission.Cause{By: admission.ByOutage, Status: 503, Host: "api.test"}, first.Cause)
			waiting, err := f.run().Waiting(t.Context())
			require.NoError(t, err)
			assert.Equal(t, "the end of an outage of api.test", waiting[0].Reason)

			f.config.Slots = 4
			var probes []int64
			var intervals []int
			for range 3 {
				f.wait()
				probes = append(probes, f.tried()...)
				intervals = append(intervals, f.Int("SELECT backoff FROM wp_queuety_worker_quota_keys"))
			}
			assert.Equal(t, []int64{6, 7}, probes[:2])
			assert.Len(t, probes, 3)
			assert.Less(t, probes[2], int64(6))
			assert.Equal(t, []int{2, 4, 8}, intervals)
			assert.Equal(t, first.Since, f.holds()[0].Since)

			f.add(3, `{"answers":[200],"key":"x"}`)
			f.wait()
			assert.Equal(t, []int{1, 0}, []int{f.claims(), f.claims()}, "one in the fleet")

			f.Exec("DELETE FROM wp_queuety_worker_workers")
			f.Exec("TRUNCATE wp_queuety_worker_claims")
			f.Exec(`UPDATE wp_queuety_jobs SET status = 'pending', attempts = 0, payload = '{"answers":[200],"key":"x"}'`)
			f.config.Slots = 1
			assert.Len(t, append(f.tried(), f.tried()...), 10, "the probe's worker has died")
			assert.Empty(t, f.holds())
			assert.True(t, f.logged("the API is back"))
		})
	}
}

func TestWhatIsNoOutageAndWhatEndsOne(t *testing.T) {
	t.Parallel()
	const down, up = `{"answers":[504],"key":"x"}`, `{"answers":[200],"key":"x"}`
	t.Run("a success between failures", func(t *testing.T) {
		t.Parallel()
		f := withAPI(t)
		f.add(4, down)
		f.add(1, up)
		f.add(4, down)
		f.add(9, `{"answers":[500]}`)
		assert.Len(t, f.tried(), 18)
		assert.Empty(t, f.holds())
	})
	t.Run("a handler that opts out", func(t *testing.T) {
		t.Parallel()
		f := withAPI(t, jobs.IgnoreOutages())
		f.add(9, down)
		f.add(9, `{"answers":[429]}`)
		assert.Len(t, f.tried(), 18)
		assert.Equal(t, 9, f.Count("buried"))
	})
	t.Run("another key, and an operator", func(t *testing.T) {
		t.Parallel()
		f := withAPI(t, jobs.Quota("api 999/1s --per=key"))
		f.add(5, down)
		f.add(1, up)
		f.add(1, `{"answers":[200],"key":"y"}`)
		require.Equal(t, []int64{1, 2, 3, 4, 5, 7}, f.tried())

		db := f.config.Store.DB
		require.NoError(t, admission.Hold(t.Context(), db, "api:x", 9*time.Hour))
		ended, err := admission.EndOutage(t.Context(), db, "api:x")
		require.NoError(t, err)
		assert.True(t, ended)
		assert.Equal(t, admission.ByOperator, f.holds()[0].By, "a success does not end the operator's hold")

		_, err = admission.HoldForOutage(t.Context(), db, "api:x", attempt.Unreachable("api.test"), []int64{1, 2, 3, 4, 5})
		require.NoError(t, err)
		f.wait()
		released, err := admission.Release(t.Context(), db, "api:x", "api:x")
		require.NoError(t, err)
		assert.EqualValues(t, 1, released, "it waits for its probe")
		assert.Empty(t, f.holds())
	})
}

func TestStreakCountsDifferentJobsAndThenReportsThoseThatWereRunning(t *testing.T) {
	t.Parallel()
	var s streaks
	for _, id := range []int64{1, 2, 1, 3, 3, 4} {
		assert.Empty(t, s.add("a", id))
	}
	assert.Equal(t, []int64{1, 2, 3, 4, 5}, s.add("a", 5))
	assert.Equal(t, []int64{6}, s.add("a", 6))
	assert.Equal(t, []bool{true, false}, []bool{s.end("a"), s.end("a")})
}
