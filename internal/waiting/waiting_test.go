package waiting_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/dashboard"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/waiting"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

// site is tables on which nothing runs, and the dashboard that must say of them what a job's reasons do.
type site struct {
	*harness.Env
	store *queue.Store
	board http.Handler
}

func newSite(t *testing.T) *site {
	t.Helper()
	env := harness.GoOnly(t)
	store, err := queue.NewStore(t.Context(), env.Database(), []string{"default"})
	require.NoError(t, err)
	return &site{env, store, dashboard.New(dashboard.Site{DB: store.DB, Store: store}, admission.NewLimits(store.DB))}
}

// join adds a worker that stays alive.
func (s *site) join(can fleet.Abilities, queues ...string) {
	s.T.Helper()
	m := fleet.NewMembership(s.store.DB, fleet.ThisWorker(1, queues), can)
	require.NoError(s.T, m.Beat(s.T.Context()))
	require.NoError(s.T, m.Advertise(s.T.Context(), nil))
	s.Exec(`UPDATE wp_queuety_worker_workers SET beat_at = beat_at + INTERVAL 1 HOUR WHERE id = ?`, m.ID)
}

func (s *site) why(id int64) (all string) {
	s.T.Helper()
	job, err := admin.ReadJob(s.T.Context(), s.store.DB, id, 0)
	require.NoError(s.T, err)
	reasons, err := waiting.Explain(s.T.Context(), s.store, job, waiting.Code{})
	require.NoError(s.T, err)
	for _, reason := range reasons {
		all += fmt.Sprintf("%s: %s\n", reason.Kind, reason.Text)
	}
	return all
}

func (s *site) get(path string, into any) {
	s.T.Helper()
	answer := httptest.NewRecorder()
	s.board.ServeHTTP(answer, httptest.NewRequestWithContext(s.T.Context(), http.MethodGet, path, nil))
	require.Equal(s.T, http.StatusOK, answer.Code, answer.Body.String())
	require.NoError(s.T, json.Unmarshal(answer.Body.Bytes(), into))
}

func (s *site) overview() (o struct{ Queues, Limits, Quotas, Holds []map[string]any }) {
	s.T.Helper()
	s.get("/api/overview", &o)
	return o
}

// spend sets the quota api on the handler go, and uses units of its keys.
func (s *site) spend(window string, units map[string]int64) {
	s.T.Helper()
	ctx, db := s.T.Context(), s.store.DB
	quota, err := policy.ParseQuota([]string{"api", window, "--per=tag", "--units=n"})
	require.NoError(s.T, err)
	require.NoError(s.T, admission.SaveQuotaRule(ctx, db, admission.QuotaRule{Source: rows.FromOperator, Name: "api", Quotas: []policy.Quota{quota}, Handlers: []string{"go"}}))
	spent := admission.Charged{Began: true}
	for key, n := range units {
		spent.Charges = append(spent.Charges, rows.Charge{Quota: &rows.Quota{Keep: 24 * time.Hour}, Bucket: admission.KeyBucket("api", key), Units: n})
	}
	require.NoError(s.T, db.Transact(ctx, func(tx *database.Tx) error { return admission.EndCharges(ctx, tx, []admission.Charged{spent}) }))
}

func TestAJobIsNotToldToAwaitATurnThatWillNotCome(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	in := func(queue string) harness.Columns { return harness.Columns{"queue": queue} }
	worker := admission.New(s.store.DB, slog.New(slog.DiscardHandler))
	require.NoError(t, worker.Declare(t.Context(), rows.FromConfig, map[string]policy.Limit{"typo": policy.NewLimit(0, time.Minute)}))
	s.join(fleet.Abilities{PHP: true, MalformedLimits: worker.MalformedLimits()}, "first", "second", "empty")
	s.join(fleet.Abilities{PHP: true, IsStopping: true}, "leaving")

	assert.Regexp(t, `^no_worker: .*It is stopping`, s.why(s.Add("go", `{}`, in("leaving"))))
	typo := s.Add("typo", `{}`, in("second"))
	assert.Regexp(t, `^rate_limit: .*\[0, 60\] of handler typo is malformed`, s.why(typo))
	stalls, err := waiting.Stalls(t.Context(), s.store, 0, 10, waiting.Excuses{})
	require.NoError(t, err)
	require.Len(t, stalls, 2)
	assert.Equal(t, typo, stalls[1].Job, "a malformed limit is no excuse")

	second := s.Add("go", `{}`, in("second"))
	s.Add("go", `{}`, in("first"), harness.Columns{"available_at": "2999-01-01"})
	assert.Regexp(t, `^turn: `, s.why(second))
	s.Add("go", `{}`, in("first"))
	assert.Regexp(t, `^earlier_queue: .*those of first`, s.why(second))
	s.join(fleet.Abilities{PHP: true}, "second")
	assert.Regexp(t, `^turn: `, s.why(second))

	o := s.overview()
	assert.Contains(t, o.Limits[0]["problem"], "typo is malformed")
	assert.Subset(t, o.Queues[1], map[string]any{"name": "empty", "unserved": false})
}

func TestAJobFarBackIsToldAboutWhenItStarts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	require.NoError(t, admission.NewLimits(s.store.DB).Set(t.Context(), rows.Rule{Handler: "mail", Source: rows.FromOperator, Limit: policy.NewLimit(2, 48*time.Hour)}))
	s.AddLog("mail", "completed", 30*time.Minute)
	first := s.AddMany(6, "mail", `{}`)
	assert.NotContains(t, s.why(first), "rate_limit")
	assert.Contains(t, s.why(first+1), "With 1 job before it under the rate limit of 2 in 172800s, this job starts in about 1 d 23 h at the earliest")
	assert.Contains(t, s.why(first+4), "in about 4 d at")
	assert.Contains(t, s.why(first+5), "in about 5 d 23 h at")

	s.spend("10/1d", map[string]int64{"a": 10})
	first = s.AddMany(5, "go", `{"tag":"a","n":6}`) // only one fits a window
	assert.NotContains(t, s.why(first), "earliest")
	assert.Regexp(t, `^quota: .* is full.* With 4 jobs before it under the key "a" of the quota api, this job starts in about (5 d|4 d 23 h) at`, s.why(first+4))
	assert.NotContains(t, s.why(s.Add("go", `{"tag":"b","n":5}`)), "quota")
}

func TestAQuotaShowsItsBacklogItsHeldKeysAndWhenItsNextJobsFit(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.spend("100/1d", map[string]int64{"heavy": 60, "a": 100, "b": 100, "c": 100, "d": 100})
	s.Add("go", `{"tag":"heavy","n":1}`)
	s.Add("go", `{"tag":"heavy","n":50}`, harness.Columns{"priority": 3})
	ctx, db := t.Context(), s.store.DB
	require.NoError(t, admission.HoldAsAsked(ctx, db, []rows.Bucket{admission.KeyBucket("api", "told")}, attempt.Signal{Kind: attempt.Stop, Status: 429, Host: "api.test", Delay: time.Hour}))
	require.NoError(t, admission.HoldAsAsked(ctx, db, []rows.Bucket{admission.HandlerBucket("Sync")}, attempt.Signal{Kind: attempt.Asked, Delay: time.Hour}))
	assert.Regexp(t, `^hold: .*because api.test answered 429. That lasts until .* which is in (1 h|5\d min)`, s.why(s.Add("go", `{"tag":"told"}`)))

	o, byKey := s.overview(), map[any]map[string]any{}
	for _, key := range o.Quotas {
		byKey[key["key"]] = key
	}
	assert.Equal(t, "Held, because api.test answered 429.", byKey["told"]["hold"])
	assert.Subset(t, byKey["heavy"], map[string]any{"cause": "100/1d", "nextUnits": 50.0, "handlers": []any{"go"}, "pending": map[string]any{"jobs": 3.0, "more": false}})
	assert.Greater(t, byKey["heavy"]["freesIn"], 80_000.0)
	require.Len(t, o.Holds, 1)
	assert.Subset(t, o.Holds[0], map[string]any{"kind": "handler", "name": "sync", "why": "Held, because a handler asked to retry later."})
}

func TestTheChartCountsARowThatIsCommittedLate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	completed := func() (sum int) {
		var chart struct{ Points []struct{ Completed int } }
		s.get("/api/history/1h", &chart)
		for _, point := range chart.Points {
			sum += point.Completed
		}
		return sum
	}
	require.Zero(t, completed())
	s.AddLog("go", "completed", 5*time.Second)
	s.WaitFor("the row", func() bool { return completed() == 1 })
}

func TestABacklogIsAStallAlthoughItsFirstJobHasJustBeenClaimed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.join(fleet.Abilities{PHP: true}, "default")
	require.NoError(t, admission.Hold(t.Context(), s.store.DB, admission.HandlerBucket("held"), time.Hour))
	for _, status := range []string{"pending", "processing", "completed", "buried"} {
		held, first := s.Add("held", `{}`, harness.Columns{"status": status}), s.Add("go", `{}`, harness.Columns{"status": status})
		stalls, err := waiting.StallsAmong(t.Context(), s.store, []int64{held, first}, map[string]int64{"default": 500}, waiting.Excuses{})
		require.NoError(t, err)
		require.Len(t, stalls, 1, status)
		assert.Equal(t, first, stalls[0].Job, status)
	}
}

func TestALimitThatWasLatelyFullExcusesAJobThatWaitsForItsTurn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.join(fleet.Abilities{PHP: true}, "default")
	require.NoError(t, admission.NewLimits(s.store.DB).Set(t.Context(), rows.Rule{Handler: "go", Source: rows.FromOperator, Limit: policy.NewLimit(1, time.Hour)}))
	s.Add("go", `{}`, harness.Columns{"available_at": harness.Ago(2 * time.Hour)})
	s.AddLog("go", "completed", time.Minute)
	excuses := waiting.Excuses{}
	look := func(age time.Duration) []waiting.Stall {
		stalls, err := waiting.Stalls(t.Context(), s.store, age, 10, excuses)
		require.NoError(t, err)
		return stalls
	}
	assert.Empty(t, look(time.Hour))

	s.Exec(`DELETE FROM wp_queuety_logs`)
	assert.Empty(t, look(time.Hour), "a place is free")
	assert.Len(t, look(0), 1, "the excuse has lapsed")
}
