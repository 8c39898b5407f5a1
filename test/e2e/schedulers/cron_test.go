package schedulers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// onCaches runs a test with the lock and the schedule in the database alone, and in Redis.
func onCaches(t *testing.T, test func(t *testing.T, env *harness.Env)) {
	t.Helper()
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		test(t, newSite(t, rig.SiteOptions{}))
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		rigtest.Slow(t)
		test(t, newSite(t, rig.SiteOptions{Redis: rigtest.Redis(t)}))
	})
}

// request starts PHP code in the site, and returns a wait for its end.
func request(env *harness.Env, code string) (wait func()) {
	env.T.Helper()
	cmd := env.Site.Command(env.T.Context(), code)
	cmd.Env = append(cmd.Env, "TEST_DIR="+env.Dir)
	require.NoError(env.T, cmd.Start())
	return func() { require.NoError(env.T, cmd.Wait()) }
}

// setEventRule replaces the rule of a hook.
func setEventRule(env *harness.Env, pattern string, rule admission.HookRule) {
	env.T.Helper()
	require.NoError(env.T, schema.Prepare(env.T.Context(), env.Database()))
	rule.Pattern = pattern
	require.NoError(env.T, admission.ChangeHookRule(env.T.Context(), env.Database(), pattern, func(stored *admission.HookRule) { *stored = rule }))
}

const wpCron = `require ABSPATH . 'wp-cron.php';`

func TestEachEventRunsOnceAmongWorkers(t *testing.T) {
	t.Parallel()
	onCaches(t, func(t *testing.T, env *harness.Env) {
		env.Eval(`foreach (range(1, 30) as $n) wp_schedule_single_event(time() - $n, 'act', ["$n"]);
			wp_schedule_event(time() - 660, 'hourly', 'other', ['hourly']);`)
		assert.Regexp(t, `events +1 event of WP-Cron is more than 10 minutes overdue\s+Fix: .* --cron`,
			env.MustRun("doctor"))
		for _, flush := range []*harness.Process{env.Start("flush", "--cron"), env.Start("flush", "--cron")} {
			require.Zero(t, flush.Wait().Code)
		}

		want := []string{"hourly"}
		for n := range 30 {
			want = append(want, fmt.Sprint(n+1))
		}
		assert.ElementsMatch(t, want, env.Tags())
		assert.Equal(t, "5 0", env.Eval(`echo round((wp_next_scheduled('other', ['hourly']) - time()) / 600), ' ', (int) wp_next_scheduled('act', ['1']);`))
		assert.Contains(t, env.MustRun("doctor"), "no event of WP-Cron is overdue")
	})
}

func TestWPCronRunsNoEventAgain(t *testing.T) {
	t.Parallel()
	onCaches(t, func(t *testing.T, env *harness.Env) {
		env.Eval(`wp_schedule_single_event(time(), 'act', ['first']);`)
		env.MustRun("flush", "--cron")
		// It boots when the worker's lock has run out, and has read the schedule when the worker takes the event.
		env.Eval(`wp_schedule_single_event(time(), 'act', ['event']); set_transient('doing_cron', '1e0');`)
		wait := request(env, `Plain\act(['tag' => 'booted', 'until' => 'go']);`+wpCron)
		waitForTag(env, "booted")
		env.MustRun("flush", "--cron")
		env.Release("go")
		wait()
		assert.Equal(t, []string{"first", "booted", "event"}, env.Tags())
	})
}

func TestWPCronKeepsOffAPausedEvent(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	env := newSite(t, rig.SiteOptions{})
	setEventRule(env, "*", admission.HookRule{Paused: true})
	env.Eval(`wp_schedule_single_event(time(), 'act', ['paused']);`)
	worker := env.Work("--cron")
	env.WaitFor("the lock", func() bool {
		return env.Int("SELECT COUNT(*) FROM wp_options WHERE option_name = '_transient_doing_cron'") == 1
	})
	env.Eval(wpCron)
	worker.Stop()
	assert.Empty(t, env.Tags())
}

func TestSlowEventOfWPCronHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	env := newSite(t, rig.SiteOptions{})
	env.Eval(`wp_schedule_single_event(time() - 1, 'act', ['slow', 'go']); wp_schedule_single_event(time(), 'act', ['next']);`)
	wait := request(env, wpCron)
	waitForTag(env, "slow")
	env.MustRun("flush", "--cron")
	require.Equal(t, []string{"slow", "next"}, env.Tags())
	env.Release("go")
	wait()
	assert.Equal(t, []string{"slow", "next"}, env.Tags())
}

func TestStaleWritesNeitherLoseNorRepeatAnEvent(t *testing.T) {
	t.Parallel()
	onCaches(t, func(t *testing.T, env *harness.Env) {
		env.Eval(`wp_schedule_single_event(time(), 'act', ['taken']); wp_schedule_event(time(), 'hourly', 'act', ['hourly']);`)
		wait := request(env, `Plain\act(['tag' => 'booted', 'until' => 'go']); wp_schedule_single_event(time(), 'act', ['added']);`)
		waitForTag(env, "booted")
		worker := env.Work("--cron")
		env.WaitForMarks(3)
		env.Release("go")
		wait()
		waitForTag(env, "added")

		env.Eval(`foreach (['a', 'b', 'c'] as $tag) wp_schedule_single_event(time(), "schedules_$tag", [$tag]);`)
		env.WaitForMarks(7)
		env.Release("schedule")
		env.WaitForMarks(10)
		worker.Stop()
		env.MustRun("flush", "--cron")
		assert.ElementsMatch(t, []string{"booted", "taken", "hourly", "added", "schedules a", "schedules b", "schedules c", "a", "b", "c"}, env.Tags())
		assert.Equal(t, "1", env.Eval(`echo wp_next_scheduled('act', ['hourly']) > time();`))
	})
}

// The worker stands still between its read of the schedule and its write.
func TestRequestSchedulesAnEventDuringATakeWithoutWaiting(t *testing.T) {
	t.Parallel()
	onCaches(t, func(t *testing.T, env *harness.Env) {
		env.Eval(`wp_schedule_single_event(time(), 'act', ['taken']);`)
		env.AddMustUse(`add_filter('query', function ($query) {
			$isSwap = str_starts_with($query, 'UPDATE') && str_contains($query, 'CRC32');
			$isSwap && !file_exists(getenv('TEST_DIR') . '/go') && Plain\act(['tag' => 'writing', 'until' => 'go']);
			return $query;
		});`)
		flush := env.Start("flush", "--cron")
		waitForTag(env, "writing")
		env.Eval(`wp_schedule_single_event(time(), 'act', ['added']);`)
		env.Release("go")
		require.Zero(t, flush.Wait().Code)
		assert.ElementsMatch(t, []string{"taken", "added"}, slices.DeleteFunc(env.Tags(), func(tag string) bool { return tag == "writing" }))
	})
}

func TestRefusedWriteOfTheScheduleUndoesNoOtherWrite(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	env.AddMustUse(`add_action('binary', fn () => wp_schedule_single_event(time(), 'act', ["\xff"]) || add_option('afterwards', 'kept'));`)
	env.Eval(`wp_schedule_single_event(time(), 'binary');`)
	assert.NotContains(t, env.Run("flush", "--cron").Stderr, "event failed")
	assert.Equal(t, "kept", env.Eval(`echo get_option('afterwards');`))
}

func TestEventMayScheduleItselfForTheSameTime(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	env.Eval(`wp_schedule_single_event(1, 'chain', [1]);`)
	env.MustRun("flush", "--cron")
	assert.Len(t, env.Tags(), 3)
}

func TestBadEventsHoldUpNoOther(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	setEventRule(env, "hangs", admission.HookRule{Timeout: time.Second})
	env.Eval(`foreach (['hangs', 'throws', 'exits', 'fatal', 'killed', 'orphan', 'act'] as $hook) wp_schedule_single_event(time(), $hook, [$hook]);`)
	result := env.Run("flush", "--cron", "--workers=2")
	assert.Equal(t, []string{"act"}, env.Tags())
	for hook, cause := range map[string]string{
		"hangs": "maximum execution time", "throws": "No luck", "fatal": "Cannot redeclare", "killed": "killed",
	} {
		assert.Regexp(t, `"event failed" hook=`+hook+` .*`+cause, result.Stderr)
	}
	assert.Equal(t, 4, strings.Count(result.Stderr, "event failed"), "exit is how a request may end")
	assert.Regexp(t, `has no callback.* hook=orphan`, result.Stderr)
}

func TestSlowRecurringEventTakesOneSlotAndAStopLeavesTheRest(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	env.Eval(`wp_schedule_event(time(), 'second', 'act', ['slow', 'never']);`)
	worker := env.Work("--cron", "--workers=2", "--shutdown-timeout=100ms")
	waitForTag(env, "slow")
	env.Eval(`wp_schedule_single_event(time() + 2, 'other', ['second', 'never']); wp_schedule_single_event(time() + 3, 'other', ['left']);`)
	waitForTag(env, "second")
	worker.Stop()
	assert.Equal(t, []string{"slow", "second"}, env.Tags())
	assert.NotEmpty(t, env.Eval(`echo wp_next_scheduled('other', ['left']);`))
}

func TestOnlyEventsAreDoingCron(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--no-fork=false", "--no-fork"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			env := newSite(t, rig.SiteOptions{})
			env.Eval(`wp_schedule_single_event(time(), 'reports');`)
			worker := env.Work("--cron", "--workers=1", flag)
			env.WaitForMarks(1)
			env.Add("ReportsCron", `{"tag":"job"}`)
			env.WaitForMarks(2)
			worker.Stop()
			assert.Equal(t, []string{"hook [true,true]", "job [false,false]"}, env.Tags())
		})
	}
}

func TestReplacementKeepsTheEvents(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	env.AddMustUse(`
		add_filter('pre_get_ready_cron_jobs', fn () => get_option('kept', []));
		add_filter('pre_unschedule_event', fn () => delete_option('kept'));`)
	worker := env.Work("--cron")
	for _, tag := range []string{"first", "second"} {
		env.Eval(`add_option('kept', [time() => ['act' => ['key' => ['schedule' => false, 'args' => ['` + tag + `']]]]]);`)
		waitForTag(env, tag)
	}
	worker.Stop()
	assert.Equal(t, []string{"first", "second"}, env.Tags())
}

func TestEventsRunThroughADatabaseDropIn(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	for part, dropIn := range map[string]string{"ludicrousdb": "ludicrousdb/drop-ins/db.php", "hyperdb": "db.php"} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			source, env := rigtest.Part(t, part), newSite(t, rig.SiteOptions{})
			env.Eval(`wp_schedule_single_event(1, 'chain', [1]);`)
			require.NoError(t, os.Symlink(source, filepath.Join(env.Site.Dir, "wp-content/plugins", part)))
			require.NoError(t, os.Symlink(filepath.Join(source, dropIn), filepath.Join(env.Site.Dir, "wp-content/db.php")))
			harness.WriteFile(t, filepath.Join(env.Site.Dir, "db-config.php"), `<?php
				[$wpdb->charset, $wpdb->collate] = ['utf8mb4', 'utf8mb4_unicode_ci'];
				$wpdb->add_database(['host' => DB_HOST, 'user' => DB_USER, 'password' => DB_PASSWORD, 'name' => DB_NAME]);`)
			assert.NotContains(t, env.Run("flush", "--cron").Stderr, "event failed")
			assert.Len(t, env.Tags(), 3)
		})
	}
}
