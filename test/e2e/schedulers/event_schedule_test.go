package schedulers_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/cron"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// addDueEvents is PHP that adds the events "event 1" to "event $count" of $hook in one write.
const addDueEvents = `
	[$crons, $now] = [_get_cron_array(), time()];
	foreach (range(1, $count) as $n) {
		$crons[$now - $count + $n][$hook][md5(serialize(["event $n"]))] = ['schedule' => false, 'args' => ["event $n"]];
	}
	ksort($crons);
	_set_cron_array($crons);`

// scheduledTags is PHP that prints the first argument of each event of the hook act, and whether it is due.
const scheduledTags = `
	wp_cache_flush();
	foreach (_get_cron_array() as $at => $hooks) {
		foreach (is_array($hooks) ? $hooks['act'] ?? [] : [] as $entry) {
			echo is_array($entry) ? $entry['args'][0] . ($at > time() ? ' later' : ' due') . "\n" : '';
		}
	}`

func TestEventFiresOnceWhateverIsWrongWithItOrBesideIt(t *testing.T) {
	t.Parallel()
	onCaches(t, func(t *testing.T, env *harness.Env) {
		env.AddMustUse(`
			add_filter('cron_schedules', fn ($all) => $all + ['backwards' => ['interval' => -5, 'display' => '']]);
			add_filter('pre_reschedule_event', fn ($pre, $event) => match ($event->args[0] ?? '') {
				'reschedule vetoed' => false, 'reschedule handled' => true, 'filter throws' => throw new DomainException('No'), default => $pre,
			}, 10, 2);
			add_filter('pre_unschedule_event', fn ($pre, $at, $hook, $args) => ['unschedule vetoed' => false, 'unschedule handled' => true][((array) $args)[0] ?? ''] ?? $pre, 10, 4);
			foreach (['reschedule', 'unschedule'] as $step) {
				add_action("cron_{$step}_event_error", fn ($error, $hook, $entry) => Plain\mark("error: $step {$entry['args'][0]}"), 10, 3);
			}`)
		env.Eval(`
			$event = fn ($tag, $more = [], $key = null) => ['act' => [$key ?? md5(serialize([$tag])) => $more + ['schedule' => false, 'args' => [$tag]]]];
			$hourly = ['schedule' => 'hourly', 'interval' => 3600];
			$crons = [
				'' => $event('no time'), -5 => $event('before time'), 0 => $event('time 0', $hourly),
				1 => 'a string', 2 => null, 3 => [], 4 => 4, 5 => ['act' => 'a string'], 6 => ['act' => ['key' => false]],
				7 => $event('key of other arguments', [], 'stale'),
				8 => ['act' => [['args' => ['no schedule']]]],
				9 => ['other' => ['key' => ['schedule' => false, 'args' => 'no list']]],
				10 => $event('unknown recurrence', ['schedule' => 'gone']),
				11 => $event('stored interval of nothing', ['schedule' => 'gone', 'interval' => '0']),
				12 => $event('negative interval', ['schedule' => 'backwards']),
				13 => $event('recurrence is a list', ['schedule' => ['hourly']]),
				'14.5' => $event('fraction'),
				time() + 9999 => $event('future'),
				15 => $event('out of order'),
			];
			foreach (['reschedule vetoed', 'reschedule handled', 'filter throws', 'unschedule vetoed', 'unschedule handled'] as $i => $tag) {
				$crons[20 + $i] = $event($tag, $hourly);
			}
			update_option('cron', $crons + get_option('cron'));`)
		assert.Regexp(t, `events of WP-Cron are more than 10 minutes overdue`, env.Run("doctor").Stdout)
		log := env.Run("flush", "--cron").Stderr
		env.MustRun("flush", "--cron")

		assert.Equal(t, []string{
			"before time", "time 0", "key of other arguments", "no schedule", "unknown recurrence", "stored interval of nothing",
			"negative interval", "recurrence is a list", "fraction", "out of order",
			"reschedule vetoed", "reschedule handled", "filter throws", "unschedule vetoed", "unschedule handled",
		}, slices.DeleteFunc(env.Tags(), func(tag string) bool { return strings.HasPrefix(tag, "error") }), log)
		assert.Subset(t, env.Tags(), []string{"error: reschedule unknown recurrence", "error: reschedule reschedule vetoed", "error: unschedule unschedule vetoed"})
		assert.Equal(t, []string{"failed"}, eventOutcomes(env, "other"), "as under wp-cron.php")
		assert.ElementsMatch(t,
			[]string{"no time due", "time 0 later", "negative interval later", "future later", "unschedule vetoed later", "unschedule handled later"},
			strings.Split(strings.TrimSpace(env.Eval(scheduledTags)), "\n"))
	})
}

func TestEventsRunAgainOnceADamagedOptionIsMended(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	env := newSite(t, rig.SiteOptions{})
	worker := env.Work("--cron")
	for tag, damage := range map[string]string{
		"cut short": "UPDATE wp_options SET option_value = LEFT(option_value, 90)",
		"text":      "UPDATE wp_options SET option_value = 'text'",
		"missing":   "DELETE FROM wp_options",
	} {
		env.Exec(damage + " WHERE option_name = 'cron'")
		// A request that makes the option anew can lose to another that does, as it can without the worker.
		env.WaitFor(tag, func() bool {
			env.Eval(`wp_schedule_single_event(time(), 'act', ['` + tag + `']);`)
			return slices.Contains(env.Tags(), tag)
		})
	}
	worker.Stop()
}

func TestEventIsHandedToQueuetyAfterOneRunUnderReplaceWPCron(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
	env.Eval(`wp_schedule_event(time() - 5, 'hourly', 'act', ['hourly']);`)
	env.AddMustUse(`add_action('init', fn () => Queuety\Queuety::replace_wp_cron(), 99);`)
	env.MustRun("flush", "--cron")
	env.MustRun("flush", "--cron")
	assert.Equal(t, []string{"hourly"}, env.Tags())
	assert.Empty(t, env.Eval(scheduledTags))
	assert.Equal(t, "1", env.Eval(`echo wp_next_scheduled('act', ['hourly']) > time();`))
}

func TestEventThatAReplacementKeepsDueFiresOnce(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	env.AddMustUse(`
		add_filter('pre_get_ready_cron_jobs', fn () => [9 => ['act' => ['key' => ['schedule' => 'hourly', 'args' => ['stuck']]]]]);
		add_filter('pre_reschedule_event', '__return_false');
		add_filter('pre_unschedule_event', '__return_true');`)
	env.MustRun("flush", "--cron")
	assert.Equal(t, []string{"stuck"}, env.Tags())
}

func TestBacklogOfEventsTakesFewWritesOfTheSchedule(t *testing.T) {
	t.Parallel()
	onCaches(t, func(t *testing.T, env *harness.Env) {
		const count = 120
		env.Eval(`[$hook, $count] = ['act', 120];` + addDueEvents)
		env.MustRun("flush", "--cron")
		assert.Equal(t, numberedTags("event", count), env.Tags())
		assert.Empty(t, env.Eval(scheduledTags))
		assert.Less(t, env.Int("SELECT COUNT(*) FROM wp_options WHERE option_name LIKE 'queuety_worker_cron_changes%'"), count)
	})
}

func TestWidenedHookRunsEachEventOnceAmongWorkers(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	setEventRule(env, "act", admission.HookRule{Concurrent: 6})
	env.Eval(`[$hook, $count] = ['act', 200];` + addDueEvents)
	for _, flush := range []*harness.Process{env.Start("flush", "--cron"), env.Start("flush", "--cron")} {
		require.Zero(t, flush.Wait().Code)
	}
	assert.ElementsMatch(t, numberedTags("event", 200), env.Tags())
}

func TestSlowRequestsEraseNoFollowUpOfAnEvent(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	onCaches(t, func(t *testing.T, env *harness.Env) {
		env.AddMustUse(`add_action('leads', function ($tag) {
			Plain\act(['tag' => $tag, 'sleep_ms' => 10]);
			wp_schedule_single_event(time() + 3600, 'act', [$tag]) || throw new DomainException('Not scheduled');
		});`)
		env.Eval(`[$hook, $count] = ['leads', 200];` + addDueEvents)
		worker := env.Work("--cron")
		waitForTag(env, "event 1")
		env.Eval(`foreach (range(1, 11) as $n) {
			wp_cache_flush_runtime();
			wp_next_scheduled('other');
			usleep(200_000);
			wp_schedule_single_event(time() + 3600, 'other', [$n]);
		}`)
		waitForTag(env, "event 200")
		assert.NotContains(t, worker.Stop().Stderr, "failed")
		env.MustRun("flush", "--cron")

		assert.Equal(t, numberedTags("event", 200), env.Tags())
		assert.Equal(t, 200, strings.Count(env.Eval(scheduledTags), "later"))
	})
}

func TestStaleWriteKeepsItsOwnWordOnARecurringEvent(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	env.AddMustUse(`add_action('begins', fn () => wp_schedule_event(time() + 100, 'daily', 'act', ['twice begun'])
		&& wp_schedule_event(time() + 100, 'daily', 'act', ['twice a day']) && wp_schedule_event(time() + 200, 'daily', 'act', ['twice a day']));
		class Follows {
			public function config(): array { return []; }
			public function handle(array $payload): void { wp_schedule_single_event(time() + 100, 'act', ['of a job']); }
		}`)
	env.Eval(`wp_schedule_event(time(), 'hourly', 'act', ['cleared']); wp_schedule_single_event(time(), 'begins');`)
	wait := request(env, `Plain\act(['tag' => 'booted', 'until' => 'go']);
		wp_clear_scheduled_hook('act', ['cleared']);
		wp_schedule_event(time() + 500, 'daily', 'act', ['twice begun']);`)
	waitForTag(env, "booted")
	env.MustRun("flush", "--cron")
	env.RequireWorks("Follows")
	env.Release("go")
	wait()
	env.MustRun("flush", "--cron")
	assert.ElementsMatch(t, []string{"twice begun later", "twice a day later", "twice a day later", "of a job later"},
		strings.Split(strings.TrimSpace(env.Eval(scheduledTags)), "\n"))
}

func TestEventsScheduleFollowUpsFromInsideTransactions(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	env.AddMustUse(`add_action('transacts', function ($tag) {
		global $wpdb;
		$wpdb->query('START TRANSACTION');
		add_option($tag, wp_next_scheduled('act'), '', false);
		Plain\act(['tag' => $tag, 'until' => 'go']);
		wp_schedule_single_event(time() + 3600, 'act', [$tag]) || throw new DomainException('Not scheduled');
		$wpdb->query($tag === 'event 2' ? 'ROLLBACK' : 'COMMIT');
	});`)
	setEventRule(env, "transacts", admission.HookRule{Concurrent: 4})
	env.Eval(`[$hook, $count] = ['transacts', 4];` + addDueEvents)
	flush := env.Start("flush", "--cron", "--workers=4")
	env.WaitForMarks(4)
	env.Eval(`wp_schedule_single_event(time() + 3600, 'act', ['request']);`)
	env.Release("go")
	assert.NotContains(t, flush.Wait().Stderr, "failed")
	assert.ElementsMatch(t, []string{"event 1 later", "event 3 later", "event 4 later", "request later"},
		strings.Split(strings.TrimSpace(env.Eval(scheduledTags)), "\n"))
	assert.Equal(t, 3, env.Int("SELECT COUNT(*) FROM wp_options WHERE option_name LIKE 'event _'"))
}

// The lengths of the option's strings are then not those that the worker's own connection sees.
func TestEventsRunOnASiteThatStoresUTF8AsLatin1(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	env := newSite(t, rig.SiteOptions{})
	path := filepath.Join(env.Site.Dir, "wp-config.php")
	config, err := os.ReadFile(path)
	require.NoError(t, err)
	harness.WriteFile(t, path, regexp.MustCompile(`utf8(mb4)?`).ReplaceAllString(string(config), "latin1"))
	env.Eval(`wp_schedule_single_event(time(), 'act', ['Zoë']);`)
	_, err = cron.ReadSchedule(t.Context(), env.Database(), "wp_options")
	require.ErrorIs(t, err, cron.ErrUnreadable)
	env.MustRun("flush", "--cron")
	assert.Equal(t, []string{"Zoë"}, env.Tags())
}

func TestScheduleThatWasEmptiedOnPurposeStaysEmpty(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	env := newSite(t, rig.SiteOptions{})
	env.AddMustUse(`add_action('floods', function () { foreach (range(1, 40) as $n) wp_schedule_single_event(time() + 3600, 'act', [$n]); });`)
	env.Eval(`wp_schedule_single_event(time(), 'floods');`)
	env.MustRun("flush", "--cron")
	require.NotEmpty(t, env.Eval(scheduledTags))
	env.Eval(`_set_cron_array([]);`)
	env.MustRun("flush", "--cron")
	assert.Empty(t, env.Eval(scheduledTags), "while the journal still has its first write")

	const first = "option_name = 'queuety_worker_cron_changes_000000000001'"
	env.Exec("UPDATE wp_options SET option_value = INSERT(option_value, 12, 10, '1000000000') WHERE " + first)
	env.Eval(`wp_schedule_single_event(time(), 'floods');`)
	env.MustRun("flush", "--cron")
	require.Zero(t, env.Int("SELECT COUNT(*) FROM wp_options WHERE "+first), "the journal trims itself")

	env.Eval(`_set_cron_array([]);`)
	env.MustRun("flush", "--cron")
	assert.Empty(t, env.Eval(scheduledTags))
}

func TestEventOfActionSchedulerRunsAllItsDueActions(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	env := newSite(t, rig.SiteOptions{Shop: true, Redis: rigtest.Redis(t)})
	postponeAll(env)
	env.Eval(`wp_schedule_single_event(time(), 'act', ['started']);`)
	worker := env.Work("--cron")
	waitForTag(env, "started")
	env.Eval(`foreach (range(1, 100) as $n) as_enqueue_async_action('act', ["action $n"]);
		wp_clear_scheduled_hook('action_scheduler_run_queue', ['WP Cron']);
		wp_schedule_event(time(), 'every_minute', 'action_scheduler_run_queue', ['WP Cron']);`)
	waitForEventOutcomes(env, "action_scheduler_run_queue", "succeeded")
	worker.Stop()
	assert.ElementsMatch(t, numberedTags("action", 100), tagsLike(env, "action"))
}
