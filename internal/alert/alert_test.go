package alert_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/alert"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// stage is a site, a receiver and the watchers of two workers.
type stage struct {
	*harness.Env
	db       *database.DB
	to       *alert.Receiver
	sites    []alert.Site
	watchers []*alert.Watcher
	isDown   atomic.Bool

	mu  sync.Mutex
	got []alert.Message
}

func newStage(t *testing.T) *stage {
	t.Helper()
	s := &stage{Env: harness.GoOnly(t)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m alert.Message
		if s.isDown.Load() || json.NewDecoder(r.Body).Decode(&m) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.got = append(s.got, m)
	}))
	t.Cleanup(server.Close)
	s.db = s.Database()
	store, err := queue.NewStore(t.Context(), s.db, nil)
	require.NoError(t, err)
	s.to, err = alert.NewReceiver("--alert-url", server.URL)
	require.NoError(t, err)
	s.sites = []alert.Site{{DB: s.db, Store: store, HasPHP: true}}
	s.watchers = []*alert.Watcher{s.newWatcher(s.Dir), s.newWatcher(s.Dir + " on another host")}
	return s
}

func (s *stage) newWatcher(scope string) *alert.Watcher {
	return alert.New(alert.Config{
		To: s.to, After: 400 * time.Millisecond, Name: "shop", Scope: scope, Kinds: []history.Kind{history.Action}, Log: slog.New(slog.DiscardHandler),
	})
}

func (s *stage) look() {
	var looks sync.WaitGroup
	for _, w := range s.watchers {
		looks.Go(func() { alert.Look(w, s.T.Context(), s.db, s.sites) })
	}
	looks.Wait()
}

// expect acts until a message has come, and once more. It returns the text of that message, which must not come twice.
func (s *stage) expect(act func(), want string) string {
	s.T.Helper()
	s.WaitFor(want, func() bool {
		act()
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.got) > 0
	})
	act()
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []string
	for _, m := range s.got {
		var names []string
		for _, t := range m.Troubles {
			if t.Type != "worker" {
				names = append(names, strings.TrimSpace(t.Type+" "+t.Name))
			}
		}
		slices.Sort(names)
		all = append(all, fmt.Sprint(m.Kind, " ", m.State, " ", names))
	}
	require.Equal(s.T, want, all[0])
	require.NotContains(s.T, all[1:], want)
	text := s.got[0].Text
	s.got = s.got[1:]
	return text
}

func TestOnlyWorkThatNothingHoldsOnPurposeIsPostedAsWaiting(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	add := func(handler, queue string, more ...harness.Columns) int64 {
		return s.Add(handler, `{}`, append(more, harness.Columns{"queue": queue, "available_at": time.Now().UTC().Add(-time.Hour)})...)
	}
	s.Exec(`INSERT INTO wp_queuety_queue_states (queue, paused) VALUES ('paused', 1)`)
	add("go", "paused")
	require.NoError(t, admission.NewLimits(s.db).Set(t.Context(), rows.Rule{Handler: "limited", Source: rows.FromOperator, Limit: policy.NewLimit(1, time.Hour)}))
	s.AddLog("limited", "completed", time.Minute)
	add("limited", "limited")
	require.NoError(t, admission.Hold(t.Context(), s.db, admission.HandlerBucket("held"), time.Hour))
	add("held", "held")
	add("go", "children", harness.Columns{"depends_on": s.Add("go", `{}`, harness.Columns{"status": "buried"})})
	add("limited", "mail")
	stuck := add("go", "mail")
	s.AddSchedulerTables()
	s.AddActions(3, "sync_orders", "shop", "pending", -time.Hour)
	s.AddActions(1, "held_hook", "other", "pending", -time.Hour)
	require.NoError(t, admission.Hold(t.Context(), s.db, admission.HookBucket("held_hook"), time.Hour))
	s.SetEvents(map[string]time.Duration{"left_to_wordpress": -time.Hour})

	text := s.expect(s.look, "waiting began [hook sync_orders queue mail]")
	assert.Regexp(t, fmt.Sprintf(`The queue mail has 2 jobs due, and job #%d has waited for (1 h|59 min).*No live worker`, stuck), text)
	assert.Contains(t, text, "The hook sync_orders has 3 actions due")

	s.Exec(`DELETE FROM wp_queuety_jobs WHERE id = ?`, stuck)
	s.expect(s.look, "waiting over [queue mail]")

	s.Exec(`DROP TABLE wp_queuety_jobs, wp_queuety_logs`)
	s.Exec(`DELETE FROM wp_actionscheduler_actions`)
	s.sites[0].Store = nil
	s.expect(s.look, "waiting over [hook sync_orders]")
}

func TestFailuresAreOneDigestByCauseThatPingsNobody(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.AddLog("before_the_start", "buried", time.Hour)
	s.AddRuns(history.Run{Hook: "sync", Outcome: history.Failed, Failure: attempt.Failure{Message: "<!channel> @here\x1b [a](b)"}})
	s.Exec(`INSERT INTO wp_queuety_logs (handler, event, error_message) VALUES ('mail', 'buried', 'No order 36001'), ('mail', 'buried', 'No order 36002'),
		('retried', 'failed', 'Busy')`)
	// Both rows are old enough for the first look, and the run stays its hook's last.
	s.WaitFor("the rows to settle", func() bool {
		return s.Int(`SELECT MAX(created_at) < NOW() - INTERVAL 1 SECOND FROM wp_queuety_logs`) == 1
	})
	s.isDown.Store(true)
	s.look()
	s.isDown.Store(false)

	text := s.expect(s.look, "failures began [handler mail hook sync]")
	assert.Contains(t, text, "Work is failing (shop)\n• 2 jobs of mail failed for good: No order ∗\n• 1 run of the hook sync failed: ")
	for _, markup := range []string{"<!", "@here", "\x1b", "]("} {
		assert.NotContains(t, text, markup)
	}
	s.expect(s.look, "failures over [handler mail]")
	s.AddRuns(history.Run{Hook: "sync"})
	s.expect(s.look, "failures over [hook sync]")
}

func TestAnOutageIsPostedOnceForAllKeysOfItsQuota(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for _, key := range []string{"a", "b"} {
		_, err := admission.HoldForOutage(t.Context(), s.db, admission.KeyBucket("api", key), attempt.Signal{Status: 503, Host: "api.test"}, []int64{1, 2, 3, 4, 5})
		require.NoError(t, err)
	}
	assert.Contains(t, s.expect(s.look, "outage began [quota api]"), "api.test answered 503")
	first, last := admission.KeyBuckets("api")
	_, err := admission.Release(t.Context(), s.db, first, last)
	require.NoError(t, err)
	s.expect(s.look, "outage over [quota api]")
}

func TestSitesThatDoNotBootShareOneMessage(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.watchers = s.watchers[:1]
	s.sites = []alert.Site{{Address: "a.test", BootError: errors.New("syntax error"), HasPHP: true}, {Address: "b.test", HasPHP: true}, {Address: "c.test", BootError: errors.New("exit"), HasPHP: true}}
	assert.Contains(t, s.expect(s.look, "boot began [site a.test site c.test]"), "a.test: syntax error")
	s.sites[0].BootError, s.sites[2].BootError = nil, nil
	s.expect(s.look, "boot over [site a.test site c.test]")
}

func TestAWorkerThatIsRestartedOverAndOverPostsOnce(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	for kind, db := range map[alert.Kind]*database.DB{alert.Boot: s.db, alert.Database: nil} {
		names := map[alert.Kind]string{alert.Boot: "[site]", alert.Database: "[]"}[kind]
		restart := func() { s.newWatcher(s.Dir).FailedToStart(t.Context(), db, kind, errors.New("it is broken")) }
		assert.Contains(t, s.expect(restart, fmt.Sprint(kind, " began ", names)), "it is broken")
		s.expect(s.look, fmt.Sprint(kind, " over ", names))
	}
}

func TestOneWorkerSaysThatTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.look()
	s.expect(func() {
		for _, w := range s.watchers {
			require.NoError(t, alert.MissDatabase(w, t.Context()))
		}
	}, "database began []")
	s.expect(s.look, "database over []")
}

func TestWhatOthersPutInTheMarkersPlaceNeitherSilencesAnAlertNorIsPosted(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.watchers = s.watchers[:1]
	planted := harness.WriteFile(t, filepath.Join(s.Dir, "planted"), `{"kind":"boot","type":"site","name":"planted"}`)
	marker := alert.Marker(s.watchers[0])
	require.NoError(t, os.Symlink(planted, marker))
	t.Cleanup(func() { _ = os.Remove(marker) })

	s.expect(func() { require.NoError(t, alert.MissDatabase(s.watchers[0], t.Context())) }, "database began []")
	s.expect(s.look, "database over []")
}

func TestNoErrorHasTheAddress(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.RedirectHandler("/secret/elsewhere", http.StatusFound))
	defer server.Close()
	for address, want := range map[string]string{
		server.URL + "/secret": "answered 302",
		strings.Replace(server.URL, "http", "https", 1) + "/secret":      "check http://",
		fmt.Sprintf("http://127.0.0.1:%d/secret", harness.ClosedPort(t)): "connection refused",
		"127.0.0.1/secret": "must be a whole address", "http://127.0.0.1/secret%zz": "must be a whole address",
	} {
		to, err := alert.NewReceiver("--alert-url", address)
		if err == nil {
			err = to.Test(t.Context())
		}
		require.ErrorContains(t, err, want)
		assert.NotRegexp(t, `secret|127`, err.Error())
	}
}

func TestPingWaitsUntilTheWorkerIsReadyAndASilentReceiverKeepsNoStop(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	var asked, askedAtPing atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		askedAtPing.Store(asked.Load())
		stop()
		<-r.Context().Done()
	}))
	defer server.Close()
	to, err := alert.NewReceiver("--ping-url", server.URL)
	require.NoError(t, err)
	var log bytes.Buffer
	to.Ping(ctx, func() bool { return asked.Add(1) > 1 }, slog.New(slog.NewTextHandler(&log, nil)))
	assert.EqualValues(t, 2, askedAtPing.Load())
	assert.Empty(t, log.String())
}
