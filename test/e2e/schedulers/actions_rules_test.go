package schedulers_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

// setActionRule replaces the rule of a pattern.
func setActionRule(env *harness.Env, rule admission.HookRule) {
	env.T.Helper()
	db := env.Database()
	require.NoError(env.T, schema.Migrate(env.T.Context(), db, schema.OfHooks))
	require.NoError(env.T, admission.ChangeHookRule(env.T.Context(), db, rule.Pattern, func(stored *admission.HookRule) { *stored = rule }))
}

func TestActionsObeyTheRulesOfTheirHooks(t *testing.T) {
	t.Parallel()
	withEachCopy(t, func(t *testing.T) {
		env := withActions(t, "")
		env.Eval(``) // in which it creates its tables
		setActionRule(env, admission.HookRule{Pattern: "st*", Paused: true})
		setActionRule(env, admission.HookRule{Pattern: "act", Concurrent: 2})
		setActionRule(env, admission.HookRule{Pattern: "flaky", Attempts: 2, Backoff: 300 * time.Millisecond})
		worker := env.Work("--action-scheduler", "--workers=6")

		t.Run("a pause holds up no other hook, and concurrent frees one from its group", func(t *testing.T) {
			env := env.Within(t)
			env.Eval(`as_enqueue_async_action('step', ['paused', 1], 'g');
				foreach (range(1, 3) as $n) as_enqueue_async_action('act', ['wide', 'go'], 'g');
				as_enqueue_async_action('other', ['behind'], 'g');`)
			env.WaitForMarks(3)
			passProbe(env)
			assert.ElementsMatch(t, []string{"wide", "wide", "behind", "probe"}, env.Tags())
			env.Release("go")
			waitForActions(env, 3, "hook = 'act' AND status = 'complete'")
		})

		t.Run("its own runners keep off a paused hook", func(t *testing.T) {
			env := env.Within(t)
			waitForActions(env, 1, "hook = '"+fenceHook+"'")
			assert.Equal(t, "0 locked", env.Eval(`echo ActionScheduler::runner()->run(), ActionScheduler::lock()->is_locked('async-request-runner') ? ' locked' : '';`))
			assert.Equal(t, []string{"pending"}, statuses(env, "step"))
			setActionRule(env, admission.HookRule{Pattern: "st*"})
			waitForTag(env, "paused 1")
		})

		t.Run("attempts, and a retry of a run", func(t *testing.T) {
			env := env.Within(t)
			env.Eval(`as_schedule_recurring_action(time() - 1, 3600, 'flaky', [2, 'é "\\'], 'g');`)
			env.WaitFor("two failures", func() bool {
				return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_runs WHERE hook = 'flaky' AND outcome = 'failed'") == 2
			})
			runs, err := history.Read(t.Context(), env.Database(), "WHERE hook = 'flaky' ORDER BY id")
			require.NoError(t, err)
			require.Len(t, runs, 2)
			assert.GreaterOrEqual(t, runs[1].StartedAt.Sub(runs[0].EndedAt), 299*time.Millisecond)
			assert.Equal(t, []string{"Not yet", "Trying", "then-actions"}, []string{runs[1].Failure.Message, runs[1].Printed, runs[1].Plugin})

			require.NoError(t, env.Database().Transact(t.Context(), func(tx *database.Tx) error {
				return history.Write(t.Context(), tx, []history.Run{*runs[1].Retry(time.Now())})
			}))
			waitForActions(env, 1, "hook = 'flaky' AND status = 'complete'")
			assert.Equal(t, []string{"failed", "pending", "failed", "complete"}, statuses(env, "flaky"), "one series, and two single actions")
			assert.Equal(t, 1, env.Int("SELECT COUNT(DISTINCT args, group_id) FROM wp_actionscheduler_actions WHERE hook = 'flaky'"))
		})

		t.Run("the fence goes with the last rule", func(t *testing.T) {
			env := env.Within(t)
			env.Exec("DELETE FROM wp_queuety_worker_hook_rules")
			waitForActions(env, 0, "hook = '"+fenceHook+"'")
		})

		t.Run("a quota counts them, and hears a 429", func(t *testing.T) {
			env := env.Within(t)
			var refusedAt, nextAt atomic.Int64
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if refusedAt.CompareAndSwap(0, time.Now().UnixNano()) {
					w.Header().Set("Retry-After", "1")
					w.WriteHeader(http.StatusTooManyRequests)
				} else {
					nextAt.CompareAndSwap(0, time.Now().UnixNano())
				}
			}))
			defer api.Close()
			quota := policy.Quota{Name: "api", Windows: []policy.Window{{Max: 3, Length: time.Hour}}}
			require.NoError(t, admission.SaveQuotaRule(t.Context(), env.Database(),
				admission.QuotaRule{Source: rows.FromOperator, Name: quota.Name, Quotas: []policy.Quota{quota}, Hooks: []string{"api_*"}}))
			waitForActions(env, 1, "hook = '"+fenceHook+"'")

			env.Eval(`foreach (range(1, 4) as $n) as_enqueue_async_action('api_call', ['` + api.URL + `']);`)
			waitForActions(env, 2, "hook = 'api_call' AND status = 'complete'")
			passProbe(env)

			assert.Len(t, tagsLike(env, "api"), 3)
			assert.GreaterOrEqual(t, time.Duration(nextAt.Load()-refusedAt.Load()), time.Second)
			assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_runs WHERE hook = 'api_call' AND free_retries = 1"))
		})
		worker.Stop()
		assertNothingIsClaimed(env)
	})
}
