package app_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func withHooks(t *testing.T) *harness.Env {
	t.Helper()
	env := goOnly(t)
	env.AddSchedulerTables()
	env.AddActions(3, "feed_a", "feeds", "pending", -24*time.Hour+30*time.Second)
	return env
}

func TestHooksAndRunsAreShown(t *testing.T) {
	env := withHooks(t)
	const hostile = "=evil\x1b[2J\nok"
	ended := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	id := env.AddRuns(history.Run{
		Hook: hostile, Outcome: history.Failed, DueAt: ended.Add(-time.Hour), StartedAt: ended.Add(-90 * time.Second), EndedAt: ended, WaitedFor: "a free slot",
		Failure: attempt.Failure{Class: "Oops", Message: hostile, Trace: "#0 here"}, Report: attempt.Report{Arguments: []byte(`a:1:{i:0;i:7;}`), Printed: hostile},
	})[0]

	assert.Regexp(t, `(?m)^feed_a +action +- +3 +(23 h 59 min|1 d) .* a worker with --action-scheduler$`, env.MustRun("hook", "list"))
	assert.Subset(t, harness.Decode[[]map[string]any](env, "hook", "list", "=*")[0],
		map[string]any{"hook": hostile, "last_outcome": "failed", "last_duration": 90.0, "last_run": "2030-01-02T03:02:35Z", "failures": 1.0})
	assert.Regexp(t, `failed +1 +2030-01-02 03:02:35 UTC +1 min 30 s +58 min 30 s +a free slot +\[7\]`, env.MustRun("hook", "log", "--failed"))
	assert.Contains(t, env.MustRun("hook", "log", "--format=csv"), ",2030-01-02T03:02:35Z,90,3510,a free slot,[7],\"'=evil")
	assert.Contains(t, env.MustRun("hook", "inspect", fmt.Sprint(id)), "Trace:\n  #0 here\n\nPrinted:\n  =evil\\x1b[2J\n  ok\n")
	assert.Subset(t, harness.Decode[map[string]any](env, "hook", "inspect", fmt.Sprint("#", id)), map[string]any{"error_class": "Oops", "arguments": "[7]"})
	for _, command := range []string{"list", "log"} {
		assert.NotContains(t, env.MustRun("hook", command), "\x1b")
	}
	assert.Contains(t, env.MustRun("status", "--format=csv"), "all,0,0,0,0,0,false\n(events),0,0,,0,,false\n(actions),3,0,,1,,false\n")
	assert.Contains(t, env.MustRun("hook", "retry", fmt.Sprint(id)), "which is due now")
}

func TestHookRulesSayWhatTheyLeave(t *testing.T) {
	env := withHooks(t)
	for _, step := range [][3]string{
		{"pause feed_*", "Hook 'feed_*' paused.", ""},
		{"pause Feed_a", "paused", "no event, action or run matches 'Feed_a'"},
		{"resume feed_a", "", "Error: 'feed_a' has no pause of its own, but 'feed_*' is paused"},
		{"pause feed_a", "paused", ""},
		{"resume feed_a", "Ended the pause of 'feed_a'", "the pause of 'feed_*' still holds"},
		{"set feed_a --backoff=90", "has backoff=90s", "no effect without 2 attempts"},
		{"set feed_a --attempts=05 --concurrent=2 --timeout=10M", "has concurrent=2 attempts=5 backoff=90s timeout=10m", ""},
		{"set feed_a --concurrent=default", "has attempts=5 backoff=90s timeout=10m", ""},
		{"list feed_a", "attempts=5 backoff=90s timeout=10m, paused (feed_*)  the pause of feed_*", ""},
		{"unset feed_*", "", "Error: 'feed_*' has no settings of its own; 'feed_a' still has attempts=5"},
		{"unset feed_a", "Removed attempts=5", ""},
		{"resume feed_*", "resumed", ""},
		{"resume feed_*", "resumed", "was not paused"},
		{"log feed", "No runs found", "no event, action or run matches"},
		{"pause *feed", "", "only at its end"},
		{"pause " + strings.Repeat("x", 300), "", "up to 255 bytes"},
		{"pause", "", "HOOK is missing"},
		{"set feed_a", "", "nothing to set"},
		{"set feed_a --attempts=0", "", `--attempts is "0"`},
		{"set feed_a --timeout=soon", "", `--timeout is "soon"`},
		{"retry 9", "", "Run #9 not found"},
		{"retry feed_a", "", `RUN is "feed_a"`},
	} {
		result := env.Run(strings.Fields("hook " + step[0])...)
		assert.Equal(t, step[1] == "", result.Code == 1, step[0])
		assert.Contains(t, result.Stdout, step[1], step[0])
		assert.Contains(t, result.Stderr, step[2], step[0])
		assert.Equal(t, step[2] == "", result.Stderr == "", "%s: %s", step[0], result.Stderr)
	}
	assert.Equal(t, []string{"Feed_a"}, env.Column("SELECT pattern FROM wp_queuety_worker_hook_rules"))
}

func TestCommandsAboutJobsPointFromAHookToItsOwn(t *testing.T) {
	env := withHooks(t)
	env.MustRun("workers")
	for line, right := range map[string]string{
		"pause mail,feed_a": "hook pause 'feed_a'", "resume feed_*": "hook resume 'feed_*'",
		"limit set feed_a 10 1m": "quota set NAME 10/1m --hooks='feed_a'", "quota set api 10/1s --handlers=go,feed_a": "quota set api 10/1s --hooks='feed_a'",
		"quota set api 10/1s --hooks=feed_a --per=id": "--per and --units", "quota set api 10/1s --hooks=a*b": "only at its end",
	} {
		env.AssertRefused(strings.Fields(line), right)
	}

	env.Add("feed_a", `{}`, harness.Columns{"queue": "feed_a"})
	env.MustRun("pause", "feed_a")
	env.MustRun("limit", "set", "feed_a", "10", "1m")
}

func TestCommandsOnASiteWithoutQueuety(t *testing.T) {
	env := withHooks(t)
	for _, table := range env.Column("SHOW TABLES LIKE 'wp_queuety%'") {
		env.Exec("DROP TABLE " + table)
	}
	assert.Contains(t, env.MustRun("status", "--format=csv"), "paused\n(events),0,0,,0,,false\n(actions),3,")
	env.AssertRefused(strings.Fields("hook list --table-prefix=other_"), "check the table prefix")
	for _, line := range []string{"list", "retry 1", "pause mail", "limit set go 1 1", "dispatch go", "status --queue=mail"} {
		env.AssertRefused(strings.Fields(line), "the site has no Queuety")
	}

	env.MustRun("schema", "upgrade")
	assert.Contains(t, env.MustRun("workers"), "No workers")
	assert.Contains(t, env.MustRun("quota", "set", "api", "10/1s", "--hooks=feed_*"), "api 10/1s --hooks=feed_*")
	assert.Equal(t, "feed_*", harness.Decode[[]map[string]any](env, "quota", "list")[0]["hooks"])
	env.MustRun("quota", "unset", "api")
	require.NoError(t, admission.Hold(t.Context(), env.Database(), admission.HookBucket("feed_a"), time.Hour))
	assert.Contains(t, env.MustRun("hook", "list"), "the hold on the hook, for ")
	assert.Contains(t, env.MustRun("quota", "release", "feed_a"), "Ended 1 hold of the hook feed_a")
	assert.NotContains(t, env.Column("SHOW TABLES"), "wp_queuety_worker_claims")
	env.MustRun("hook", "pause", "feed_a")
	assert.Contains(t, env.MustRun("uninstall", "--yes"), "1 hook's rule")
	assert.Empty(t, env.Column("SHOW TABLES LIKE 'wp_queuety%'"))
}

func TestFlushAndDoctorTellOfFailedAndWaitingEvents(t *testing.T) {
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginInactive})
	env.Exec("DROP TABLE wp_queuety_jobs")
	env.AddMustUse(`add_action('throws', fn () => throw new Exception()); add_action('held', 'wp_scheduled_delete');`)
	env.SetEvents(map[string]time.Duration{"fine": -time.Hour, "throws": -time.Hour, "held": -time.Hour})
	found := doctor(env)
	found.require(t, "plugin", "skipped", "the site has no Queuety")
	assert.Equal(t, "run the worker with --cron", found.require(t, "events", "warning", "overdue").Fix)
	assert.Empty(t, found.with("broken"))

	assert.Empty(t, env.Run("hook", "pause", "held").Stderr)
	assert.Equal(t, "WordPress", harness.Decode[[]map[string]any](env, "hook", "list", "held")[0]["plugin"], "before it has run")
	assert.Regexp(t, "^Warning: Flushed 0 jobs, \\d+ events \\(1 failed\\). `hook log --failed` says why.\n1 event of held waits for the pause of held.\n$",
		env.MustRun("flush", "--cron"))

	found = doctor(env)
	found.require(t, "events", "warning", "1 event failed in the last day, of throws")
	assert.Contains(t, found.require(t, "events", "warning", "overdue").Fix, "held waits for the pause of held")
}
