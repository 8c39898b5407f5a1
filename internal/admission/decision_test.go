package admission

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

func newAdmission(t *testing.T) (*harness.Env, *Admission) {
	t.Helper()
	env := harness.GoOnly(t)
	db := env.Database()
	require.NoError(t, schema.Prepare(t.Context(), db))
	return env, New(db, slog.New(slog.DiscardHandler))
}

func verify(t *testing.T, a *Admission, needs ...rows.Need) {
	t.Helper()
	claim, err := a.db.Begin(t.Context())
	require.NoError(t, err)
	defer claim.End()
	require.NoError(t, a.Verify(t.Context(), claim, needs, nil))
}

func reasons(waits []Wait) (all []Reason) {
	for _, wait := range waits {
		all = append(all, wait.Reason)
	}
	return all
}

func TestClaimInspectionAndUsageGetOneDecision(t *testing.T) {
	t.Parallel()
	env, a := newAdmission(t)
	require.NoError(t, a.SetBudgets(t.Context(), Budgets{Queues: map[string]int{"Default": 5}, Groups: map[string]int{"gpu": 3}}))
	require.NoError(t, a.Declare(t.Context(), rows.FromConfig, map[string]policy.Limit{
		"full": policy.NewLimit(1, time.Hour), "roomy": policy.NewLimit(2, time.Hour),
	}))
	env.Add("full", "{}", harness.Columns{"status": "processing", "concurrency_group": "GPU", "cost_units": 2})
	limits := NewLimits(a.db)

	for need, expected := range map[rows.Need][]Reason{
		{Handler: "free", Queue: "default", Cost: 3}:             nil,
		{Handler: "roomy", Group: "gpu", GroupLimit: 2, Cost: 1}: nil,
		{Handler: "FULL"}: {"rate_limit"},
		{Handler: "free", Queue: "default", Cost: 4}:                              {"budget"},
		{Handler: "free", Group: "gpu", Cost: 2}:                                  {"budget"},
		{Handler: "free", Group: "gpu", GroupLimit: 1}:                            {"group"},
		{Handler: "full", Queue: "default", Group: "gpu", GroupLimit: 1, Cost: 9}: {"rate_limit", "budget", "budget", "group"},
	} {
		verify(t, a, need)
		waits := a.Decide(need).Waits
		explained, err := Explain(t.Context(), a.db, need, nil, nil, nil, nil)
		require.NoError(t, err)
		usage, err := limits.Usage(t.Context(), rows.UsageQuery{Handler: need.Handler})
		require.NoError(t, err)

		assert.Equal(t, expected, reasons(waits), "%+v", need)
		assert.Equal(t, expected, reasons(explained), "%+v", need)
		assert.Equal(t, len(expected) > 0 && expected[0] == "rate_limit", usage.Full, "%+v", need)
		for _, wait := range waits {
			assert.Contains(t, reasons(a.Decide(wait.Need).Waits), wait.Reason, "the part of %+v that it names waits alike", need)
		}
	}
}

func TestMeetingOneFullGroupTeachesAllOthers(t *testing.T) {
	t.Parallel()
	const groups = 300
	env, a := newAdmission(t)
	env.AddMany(groups, "any", "{}", harness.Columns{"status": "processing"})
	env.Exec(`UPDATE wp_queuety_jobs SET concurrency_group = CONCAT('Tenant-', id)`)
	need := func(i int) rows.Need { return rows.Need{Group: fmt.Sprint("tenant-", i), GroupLimit: 1} }
	refused := func() (n int) {
		for i := range groups + 2 {
			n += len(a.Decide(need(i)).Waits)
		}
		return n
	}

	verify(t, a, need(1))
	require.Equal(t, 1, refused())

	a.Invalidate()
	require.NoError(t, a.BeginRound(t.Context()))
	assert.Equal(t, groups, refused())

	env.Exec(`UPDATE wp_queuety_jobs SET status = 'completed' WHERE id <= 100`)
	a.Invalidate()
	require.NoError(t, a.BeginRound(t.Context()))
	assert.Equal(t, groups-100, refused())
}

func TestMiddlewareLimitIsCoveredOnlyByItselfOrAStrongerSource(t *testing.T) {
	t.Parallel()
	declared, other := policy.NewLimit(5, time.Minute), policy.NewLimit(9, time.Minute)
	assert.True(t, Decision{}.Covers(policy.Limit{}))
	assert.False(t, Decision{}.Covers(declared))
	assert.True(t, Decision{rate: rows.Rule{Source: rows.FromConfig, Limit: declared}}.Covers(declared))
	assert.False(t, Decision{rate: rows.Rule{Source: rows.FromConfig, Limit: other}}.Covers(declared))
	assert.True(t, Decision{rate: rows.Rule{Source: rows.FromOperator, Limit: other}}.Covers(declared))
}

func TestEveryWindowOfALimitHoldsForTheFleet(t *testing.T) {
	t.Parallel()
	env, a := newAdmission(t)
	burst, daily := policy.NewLimit(2, time.Minute), policy.NewLimit(3, 24*time.Hour)
	require.NoError(t, a.Carry(t.Context(), "mail", rows.FromMiddleware, burst.And(daily)))
	other := NewLimits(env.Database())

	for _, step := range []struct {
		minutesAgo int
		full       bool
		tightest   policy.Limit
	}{{0, false, burst}, {0, true, burst}, {120, true, daily}} {
		env.Exec("INSERT INTO wp_queuety_logs (handler, queue, event, created_at) VALUES ('mail', 'default', 'completed', NOW() - INTERVAL ? MINUTE)",
			step.minutesAgo)
		usage, err := other.Usage(t.Context(), rows.UsageQuery{Handler: "mail"})
		require.NoError(t, err)
		assert.Equal(t, step.full, usage.Full, step)
		assert.Equal(t, step.tightest, usage.Rule.Limit, step)
	}

	assert.Equal(t, 1, env.Int(`SELECT COUNT(*) = 1 AND MIN(source = 'middleware' AND max_runs = 2 AND window_ms = 60000
		AND expires_at > UTC_TIMESTAMP() + INTERVAL 1 DAY) FROM wp_queuety_worker_limits`), "one row holds both, for as long as the longer")
	stored := Decision{rate: rows.Rule{Source: rows.FromMiddleware, Limit: burst}}
	assert.False(t, stored.Covers(burst.And(daily)), "the first limit alone admits no job that has both")
}

func TestWaitForAKeyIsNotOverWhileItsWholeHandlerWaits(t *testing.T) {
	t.Parallel()
	_, a := newAdmission(t)
	require.NoError(t, a.DeclareQuotas(t.Context(), "mail", policy.ReadQuotas([]byte(`["each 1/1h --per=key", "all 2/1h"]`))))
	decide := func(key string) Decision {
		charges, err := a.Charges("mail", []byte(`{"key":"`+key+`"}`))
		require.NoError(t, err)
		return a.Decide(rows.Need{Handler: "mail"}, charges...)
	}
	a.Reserve(decide("x"))
	need := decide("x").Waits[0].Need

	require.NoError(t, a.BeginRound(t.Context()))
	assert.Empty(t, a.Decide(need).Waits)
	a.lockWasBusy = true
	assert.NotEmpty(t, a.Decide(need).Waits)
	a.lockWasBusy = false
	a.Reserve(decide("y"))
	a.Reserve(decide("z"))
	assert.Empty(t, a.Decide(need).Waits, "the first job must see that it has missed the room in its key")
	assert.NotEmpty(t, decide("x").Waits)
	assert.NotEmpty(t, a.Decide(need).Waits)
}

func TestJobUnderTwoQuotasWaitsForTheKeyWhoseRoomItHasNotSeen(t *testing.T) {
	t.Parallel()
	_, a := newAdmission(t)
	require.NoError(t, a.DeclareQuotas(t.Context(), "both", policy.ReadQuotas([]byte(`["x 1/1h --per=key", "y 1/1h --per=key"]`))))
	charges, err := a.Charges("both", []byte(`{}`))
	require.NoError(t, err)
	x, y := charges[0], charges[1]
	waitWhile := func(full ...rows.Charge) rows.Need {
		require.NoError(t, a.BeginRound(t.Context()))
		a.Reserve(Decision{charges: full})
		return a.Decide(rows.Need{Handler: "both"}, charges...).Waits[0].Need
	}

	assert.Equal(t, x, waitWhile(x, y).Charge)
	assert.Empty(t, waitWhile(y).Turn)
	assert.Equal(t, y, waitWhile(x, y).Charge)
	assert.NotEmpty(t, waitWhile(x).Turn)
}
