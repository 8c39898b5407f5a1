package hooks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func (m *memory) quota(most int64, hooks ...string) {
	m.t.Helper()
	quota := policy.Quota{Name: "api", Windows: []policy.Window{{Max: most, Length: time.Hour}}}
	rule := admission.QuotaRule{Source: rows.FromOperator, Name: quota.Name, Quotas: []policy.Quota{quota}, Hooks: hooks}
	require.NoError(m.t, admission.SaveQuotaRule(m.t.Context(), m.db, rule))
}

func TestFailureIsOnRecordAndNotRetriedUnasked(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	m.callback = func(*Run) attempt.Result { return failed }
	m.add(1, "sync", "crm")

	assert.Empty(t, m.flush(1))

	require.Len(t, m.history(), 1)
	run := m.history()[0]
	assert.Equal(t, []any{history.Action, "sync", "crm", "shop", "1", history.Failed, failed.Failure},
		[]any{run.Kind, run.Hook, run.Group, run.Plugin, string(run.Arguments), run.Outcome, run.Failure})
	assert.WithinRange(t, run.StartedAt, run.DueAt, run.EndedAt)
}

func TestAttemptsAreSpentOnceEachInAFleet(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Event)
	m.callback = func(*Run) attempt.Result { return failed }
	m.rule("sync", admission.HookRule{Attempts: 3, Backoff: time.Millisecond})
	m.add(1, "sync", "")
	_, stopFirst := m.work(1)
	_, stopSecond := m.work(1)

	m.awaitStarts("sync", 3)
	stopFirst()
	stopSecond()

	assert.Equal(t, []int64{1, 1, 1}, m.starts("sync"))
	assert.Equal(t, []history.Outcome{history.Failed, history.Failed, history.Failed}, m.outcomes())
}

func TestRetryWaitsForItsBackoff(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Event)
	m.callback = func(*Run) attempt.Result { return failed }
	m.rule("*", admission.HookRule{Attempts: 2, Backoff: time.Hour})
	m.add(1, "sync", "")

	m.flush(1)

	require.Equal(t, []history.Outcome{history.Failed, history.Waiting}, m.outcomes())
	assert.WithinDuration(t, m.history()[0].EndedAt.Add(time.Hour), m.history()[1].DueAt, time.Minute)
}

func TestQuotaCountsEveryRunOfItsHooksInTheFleet(t *testing.T) {
	t.Parallel()
	m := newMemory(t, history.Action)
	m.callback = func(*Run) attempt.Result { return failed }
	m.quota(5, "api_*")
	m.rule("api_*", admission.HookRule{Concurrent: 4})
	m.add(10, "api_get", "calls")
	m.add(10, "api_put", "calls")
	m.add(3, "other", "g")
	_, stop := m.work(4)

	m.flush(4)
	m.awaitStarts("calls", 5)
	m.awaitStarts("other", 3)
	stop()

	assert.Len(t, m.flush(4), 2)
	assert.Len(t, m.starts("calls"), 5)
	assert.Zero(t, m.count("worker_quota_running"))
}

func TestRequestToWaitHoldsTheHookAndCostsNoAttempt(t *testing.T) {
	t.Parallel()
	for name, hasQuota := range map[string]bool{"with a quota": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMemory(t, history.Action)
			if hasQuota {
				m.quota(100, "call")
			}
			m.callback = func(run *Run) attempt.Result {
				if run.Hook != "call" || len(m.starts("call")) > 1 {
					return succeeded
				}
				run.Call.OnSignal(attempt.Signal{Kind: map[bool]attempt.SignalKind{true: attempt.Stop, false: attempt.Asked}[hasQuota], Delay: time.Hour})
				return failed
			}
			m.add(2, "call", "g")
			m.add(1, "other", "g")
			m.flush(2)
			require.Equal(t, []int64{1, 3}, m.starts("g"))

			_, err := admission.Release(t.Context(), m.db, "", "~")
			require.NoError(t, err)
			m.work(2)

			rigtest.WaitFor(t, "both calls to succeed", func() bool {
				runs := m.history()
				return len(runs) == 4 && runs[1].Outcome == history.Succeeded && runs[3].Outcome == history.Succeeded
			})
			assert.Equal(t, []int{1, 1}, []int{m.history()[1].Attempt, m.history()[1].FreeRetries})
			assert.Equal(t, []int64{1, 1, 2}, m.starts("call"))
		})
	}
}
