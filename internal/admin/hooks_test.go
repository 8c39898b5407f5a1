package admin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func explained(t *testing.T, db *database.DB) map[string]*admin.Hook {
	t.Helper()
	all, err := admin.ReadHooks(t.Context(), db)
	require.NoError(t, err)
	require.NoError(t, all.Explain(t.Context(), db, false))
	byName := map[string]*admin.Hook{}
	for _, h := range all.All {
		byName[h.Name] = h
	}
	return byName
}

func reasons(h *admin.Hook) (all []admission.Reason) {
	for _, wait := range h.Waits {
		all = append(all, wait.Reason)
	}
	return all
}

func TestHooksAreCountedAndExplained(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	assert.Empty(t, explained(t, db), "without any of the tables")

	env.AddSchedulerTables()
	env.SetEvents(map[string]time.Duration{"backup": time.Hour, "overdue": -time.Hour, admin.PluginRunnerHook: -time.Hour})
	env.AddActions(3, "feed_a", "feeds", "pending", -time.Minute)
	env.AddActions(2, "feed_a", "other", "pending", -time.Hour)
	env.AddActions(1, "feed_a", "feeds", "pending", time.Hour)
	env.AddActions(4, "FEED_A", "busy", "pending", -time.Minute)
	env.AddActions(1, "limited", "", "pending", -time.Minute)
	env.AddActions(5, "done", "", "complete", -time.Minute)
	env.AddActions(2, "done", "", "failed", -time.Minute)
	env.AddActions(1, "done", "", "failed", -48*time.Hour)
	env.AddRuns(history.Run{Hook: "backup", Kind: history.Event, Outcome: history.Failed, EndedAt: harness.Ago(48 * time.Hour)},
		history.Run{Hook: "backup", Kind: history.Event, Outcome: history.Lost, EndedAt: harness.Ago(2 * time.Hour)},
		history.Run{Hook: "backup", Kind: history.Event, Report: attempt.Report{Plugin: "vault"}},
		history.Run{Hook: "FEED_A", Outcome: history.Running, WorkerID: 7}, history.Run{Hook: "FEED_A", Outcome: history.Running, WorkerID: 8},
		history.Run{Hook: "again", Outcome: history.Waiting})

	hooks := explained(t, db)
	assert.NotContains(t, hooks, "done")
	failed, err := admin.CountFailedActions(t.Context(), db)
	require.NoError(t, err)
	assert.Equal(t, int64(2), failed)
	assert.Equal(t, []int64{5, 4, 1, 1, 0}, []int64{hooks["feed_a"].Due, hooks["FEED_A"].Due, hooks["overdue"].Due, hooks["again"].Due, hooks[admin.PluginRunnerHook].Due})
	assert.Equal(t, "other", hooks["feed_a"].Group)
	assert.Greater(t, time.Since(hooks["feed_a"].OldestDueAt), 59*time.Minute)
	assert.True(t, hooks["feed_a"].NextAt.After(time.Now()))
	assert.Equal(t, []any{"vault", history.Succeeded, int64(1)}, []any{hooks["backup"].Plugin, hooks["backup"].Last.Outcome, hooks["backup"].Failures})
	assert.Empty(t, hooks["backup"].Waits)
	assert.Equal(t, "a worker with --cron", hooks["overdue"].Waits[0].Subject)
	assert.Zero(t, hooks["FEED_A"].Running, "while their workers are dead")

	worker := fleet.NewMembership(db, fleet.Worker{ID: 7, Slots: 2}, fleet.Abilities{Hooks: map[string]fleet.HookAbility{
		"action": {GroupPlaces: 1}, "event": {Problem: "it does not boot"},
	}})
	require.NoError(t, worker.Beat(t.Context()))
	require.NoError(t, worker.Advertise(t.Context(), nil))
	env.Exec(`UPDATE wp_queuety_worker_workers SET beat_at = UTC_TIMESTAMP() + INTERVAL 1 HOUR`)
	env.Exec(`INSERT INTO wp_queuety_worker_hook_claims VALUES (1, 7, 'action', 'group:busy', '')`)
	for _, pattern := range []string{"feed_*", "gone"} {
		_, err := admin.PauseHook(t.Context(), db, pattern)
		require.NoError(t, err)
	}
	quota, _ := policy.ParseQuota([]string{"api", "1/1h"})
	require.NoError(t, admission.SaveQuotaRule(t.Context(), db, admission.QuotaRule{
		Source: rows.FromOperator, Name: "api", Quotas: []policy.Quota{quota}, Hooks: []string{"lim*"},
	}))
	require.NoError(t, admission.Hold(t.Context(), db, admission.QuotaBucket("api"), time.Hour))

	hooks = explained(t, db)
	for name, want := range map[string]admission.Reason{
		"feed_a": "pause", "FEED_A": "line", "limited": "hold", "again": "turn", "overdue": "no_worker", admin.PluginRunnerHook: "left_out",
	} {
		assert.Equal(t, []admission.Reason{want}, reasons(hooks[name]), name)
	}
	assert.Contains(t, hooks["overdue"].Waits[0].Subject, "it does not boot")
	assert.Equal(t, int64(1), hooks["FEED_A"].Running)
	assert.Equal(t, []string{"paused (feed_*)", "quota api", "paused"},
		append(append(hooks["feed_a"].DescribeRules(), hooks["limited"].DescribeRules()...), hooks["gone"].DescribeRules()...))
	workers, err := admin.ReadFleet(t.Context(), db)
	require.NoError(t, err)
	assert.Equal(t, 1, workers.Busy(workers.Members[0]))

	env.Exec(`DELETE FROM wp_queuety_worker_runs`)
	workers, err = admin.ReadFleet(t.Context(), db)
	require.NoError(t, err)
	assert.Equal(t, 1, workers.Busy(workers.Members[0]), "between two runs of a claim")
}

func TestAFloodOfActionsHidesNoOtherHook(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	env.AddSchedulerTables()
	env.AddActions(2, "first", "", "pending", -2*time.Hour)
	env.AddActions(admin.MostCounted+1, "flood", "", "pending", -time.Hour)
	env.AddActions(3, "first", "", "pending", -time.Minute)
	env.AddActions(4, "behind", "", "pending", -time.Minute)

	hooks := explained(t, db)
	assert.Equal(t, []any{true, int64(5), false, int64(4), false},
		[]any{hooks["flood"].MoreDue, hooks["first"].Due, hooks["first"].MoreDue, hooks["behind"].Due, hooks["behind"].MoreDue})
}

func TestRunsAreFoundAsTheyAreShown(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	with := func(hook, arguments string) history.Run {
		return history.Run{Hook: hook, Report: attempt.Report{Arguments: []byte(arguments)}}
	}
	ids := env.AddRuns(with("a_b", `{"to":"Zo\u00eb","id":4711}`), with("aXb", `a:1:{s:4:"paid";b:1;}`), with("A_B", "\xff100%"),
		history.Run{Hook: "a_b", Outcome: history.Stopped, Failure: attempt.Failure{Message: "No LUCK"}},
		history.Run{Hook: "c", Report: attempt.Report{Printed: "Done"}})
	filler := make([]history.Run, 2*database.LongestList)
	for i := range filler {
		filler[i] = with("filler", "[]")
	}
	env.AddRuns(filler...)

	for query, want := range map[admin.RunQuery][]int64{
		{Hook: "a_b"}: {ids[3], ids[0]}, {Hook: "a_*"}: {ids[3], ids[0]}, {Hook: "a*", Before: ids[3]}: {ids[1], ids[0]}, {Hook: "%*"}: nil,
		{Failed: true}: {ids[3]}, {Search: "ZOË"}: {ids[0]}, {Search: `"paid":true`}: {ids[1]}, {Search: "s:4"}: nil, {Search: "100%"}: {ids[2]},
		{Search: "no luck"}: {ids[3]}, {Search: "done"}: {ids[4]}, {Search: "4711", Failed: true}: nil,
	} {
		var found []int64
		for query.Limit = 1; ; {
			page, err := admin.SearchRuns(t.Context(), db, query, 0)
			require.NoError(t, err)
			for _, run := range page.Runs {
				found = append(found, run.ID)
			}
			if query.Before = page.Next; page.Next == 0 {
				break
			}
		}
		assert.Equal(t, want, found, "%+v", query)
	}
}

func TestARunIsRetriedOnce(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	failed := history.Run{Hook: "sync", Group: "crm", Outcome: history.Failed, Report: attempt.Report{Arguments: []byte(`[1]`)}}
	tooLong, planned := failed, failed
	tooLong.Hook, planned.Token = strings.Repeat("h", 300), 5
	ids := env.AddRuns(failed, planned, *planned.Retry(time.Now().Add(time.Hour)), tooLong,
		history.Run{Hook: "large", Outcome: history.Failed}, history.Run{Hook: "slow", Outcome: history.Running})
	read := func(id int64) admin.Run {
		run, err := admin.ReadRun(t.Context(), db, id)
		require.NoError(t, err)
		return run
	}

	// The second asks with what it read before the first had retried.
	stale := read(ids[0])
	for _, run := range []admin.Run{stale, stale, read(ids[1])} {
		_, err := admin.RetryRun(t.Context(), db, run)
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"sync crm 1 [1]", "sync crm 2 [1]"}, env.Column(`SELECT CONCAT_WS(' ', hook, group_name, attempt, arguments)
		FROM wp_queuety_worker_runs WHERE outcome = 'waiting' AND due_at <= UTC_TIMESTAMP(3) ORDER BY id`))

	env.Exec(`UPDATE wp_queuety_worker_runs SET outcome = 'succeeded' WHERE outcome = 'waiting'`)
	for id, cause := range map[int64]string{ids[1]: fmt.Sprintf("already, as run #%d", ids[2]), ids[3]: "whole", ids[4]: "whole", ids[5]: "not ended"} {
		_, err := admin.RetryRun(t.Context(), db, read(id))
		require.ErrorContains(t, err, cause)
	}
	assert.Zero(t, env.Int(`SELECT COUNT(*) FROM wp_queuety_worker_runs WHERE outcome = 'waiting'`))
}
