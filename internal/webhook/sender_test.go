package webhook_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/webhook"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/hooksink"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func entry(event rows.Event, id int64, message string) *rows.Entry {
	return &rows.Entry{
		Event: event, Applied: true, Duration: 1500 * time.Microsecond, Result: attempt.Result{Failure: attempt.Failure{Message: message}},
		Job: &attempt.Job{ID: id, Queue: "a/b", Attempt: 2, Handler: attempt.Handler{Name: `App\Mail`}},
	}
}

// deliver announces entries to the URLs, drains the sender and returns what it logged.
func deliver(ctx context.Context, entries []*rows.Entry, urls ...string) string {
	var log bytes.Buffer
	sender := webhook.NewSender(slog.New(slog.NewTextHandler(&log, nil)))
	sender.Announce(&rows.Write{Entries: entries, Webhooks: map[string][]string{"job.completed": urls, "job.failed": urls, "job.buried": urls}})
	sender.Drain(ctx)
	return log.String()
}

func TestBodies(t *testing.T) {
	t.Parallel()
	sink := hooksink.Start(t)
	dropped, member := entry(rows.Completed, 7, ""), entry(rows.StaleBuried, 7, "stale member")
	dropped.Applied, member.Job.BatchID = false, new(int64(1))
	log := deliver(t.Context(), []*rows.Entry{
		entry(rows.Started, 7, ""), entry(rows.HandedBack, 7, ""), entry(rows.Snoozed, 7, ""), entry(rows.StaleRetried, 7, ""),
		entry(rows.StaleBuried, 7, ""), entry(rows.LeftToEngine, 7, ""), dropped,
		entry(rows.Retried, 7, "é🚀 <&> \"q\"\n\xff"), entry(rows.Buried, 7, ""), member, entry(rows.Completed, 7, ""),
	}, sink.URL)
	assert.Empty(t, log)

	var bodies []string
	for _, request := range sink.Requests("") {
		assert.Equal(t, "POST application/json", request.Method+" "+request.Header.Get("Content-Type"))
		bodies = append(bodies, request.Timeless())
	}
	const job = `"data":{"job_id":7,"handler":"App\\Mail","queue":"a\/b",`
	require.Equal(t, []string{
		`{"event":"job.failed",` + job + `"attempt":2,"error_message":"\u00e9\ud83d\ude80 <&> \"q\"\n\ufffd"},"timestamp":T}`,
		`{"event":"job.buried",` + job + `"error_message":""},"timestamp":T}`,
		`{"event":"job.buried",` + job + `"error_message":"stale member"},"timestamp":T}`,
		`{"event":"job.completed",` + job + `"duration_ms":N},"timestamp":T}`,
	}, bodies)
	assert.Contains(t, sink.Requests("")[3].Body, `"duration_ms":1}`)
}

func TestCredentialsBecomeBasicAuthentication(t *testing.T) {
	t.Parallel()
	sink := hooksink.Start(t)
	deliver(t.Context(), []*rows.Entry{entry(rows.Completed, 1, "")}, strings.Replace(sink.URL, "//", "//user:p%40ss@", 1))
	require.Len(t, sink.Requests(""), 1)
	assert.Equal(t, "Basic dXNlcjpwQHNz", sink.Requests("")[0].Header.Get("Authorization"))
}

func TestRedirectIsFollowedWithAGet(t *testing.T) {
	t.Parallel()
	sink := hooksink.Start(t)
	deliver(t.Context(), []*rows.Entry{entry(rows.Completed, 1, "")}, sink.URL+"/moved?token=secret")
	require.Len(t, sink.Requests("/hook"), 1)
	followed := sink.Requests("/hook")[0]
	assert.Equal(t, "GET", followed.Method)
	assert.Empty(t, followed.Body)
	assert.Empty(t, followed.Header.Get("Referer"), "the first URL may hold a secret, and the plugin does not pass it on")
}

func TestFailuresAreLoggedWithoutTheURLAndNotRetried(t *testing.T) {
	t.Parallel()
	sink := hooksink.Start(t)
	log := deliver(t.Context(), []*rows.Entry{entry(rows.Completed, 1, "")}, sink.URL+"/broken?secret", "://secret")
	assert.Len(t, sink.Requests(""), 1)
	assert.Equal(t, 2, strings.Count(log, "not delivered"), log)
	assert.Contains(t, log, "status 500")
	assert.NotContains(t, log, "secret")
}

func TestBacklogIsBounded(t *testing.T) {
	t.Parallel()
	sink := hooksink.Start(t)
	// One job's events go out one at a time, and the receiver answers none until all are queued.
	entries := slices.Repeat([]*rows.Entry{entry(rows.Retried, 1, strings.Repeat("x", 60_000))}, 300)
	var log bytes.Buffer
	sender := webhook.NewSender(slog.New(slog.NewTextHandler(&log, nil)))
	sender.Announce(&rows.Write{Entries: entries, Webhooks: map[string][]string{"job.failed": {sink.URL + "/held"}}})
	sink.Release()
	sender.Drain(t.Context())
	assert.NotEmpty(t, sink.Requests(""))
	assert.Less(t, len(sink.Requests("")), len(entries))
	assert.Contains(t, log.String(), "not delivered")
}

func TestDrainGivesUpWhenItsContextEnds(t *testing.T) {
	t.Parallel()
	sink := hooksink.Start(t)
	entries := slices.Repeat([]*rows.Entry{entry(rows.Completed, 1, "")}, 20)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Contains(t, deliver(ctx, entries, sink.URL+"/held"), "still waiting at exit")
	assert.Less(t, len(sink.Requests("")), len(entries))
}

func TestSlowReceiverIsWaitedFor(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(2 * time.Second) }))
	defer receiver.Close()
	assert.Empty(t, deliver(t.Context(), []*rows.Entry{entry(rows.Completed, 1, "")}, receiver.URL))
}

func TestDrainWaitsOnceForADeadReceiver(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	sink := hooksink.Start(t)
	log := deliver(t.Context(), slices.Repeat([]*rows.Entry{entry(rows.Completed, 1, "")}, 20), sink.URL+"/held?secret")
	assert.Len(t, sink.Requests(""), 1)
	assert.Contains(t, log, "events=19")
	assert.NotContains(t, log, "secret")
}
