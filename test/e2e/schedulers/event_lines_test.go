package schedulers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// eventOutcomes returns those of a hook's runs, in order.
func eventOutcomes(env *harness.Env, hook string) []string {
	env.T.Helper()
	return env.Column("SELECT outcome FROM wp_queuety_worker_runs WHERE kind = 'event' AND hook = ? ORDER BY id", hook)
}

// numberedTags returns "PREFIX 1" to "PREFIX n".
func numberedTags(prefix string, n int) (tags []string) {
	for i := range n {
		tags = append(tags, fmt.Sprint(prefix, " ", i+1))
	}
	return tags
}

func waitForLog(env *harness.Env, worker *harness.Process, text string) {
	env.T.Helper()
	env.WaitFor(text, func() bool { return strings.Contains(worker.Stderr(), text) })
}

func TestEventsOfAHookRunInTurnAcrossTheFleetAndBesideOtherHooks(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	env.AddMustUse(`add_action('in_turn', function ($n) {
		Plain\act(['tag' => "turn $n", 'until' => 'go', 'sleep_ms' => 5]);
		Plain\mark("turn $n");
	});`)
	env.Eval(`$now = time(); foreach (range(1, 40) as $n) wp_schedule_single_event($now, 'in_turn', [$n]);`)
	workers := []*harness.Process{env.Work("--cron"), env.Work("--cron")}
	waitForTag(env, "turn 1")
	env.Eval(`wp_schedule_single_event(time(), 'act', ['beside']);`)
	waitForTag(env, "beside")
	env.Release("go")
	env.WaitForMarks(81)
	for _, worker := range workers {
		worker.Stop()
	}

	var want []string
	for _, tag := range numberedTags("turn", 40) {
		want = append(want, tag, tag)
	}
	assert.Equal(t, want, tagsLike(env, "turn"))
}

// inMidClaim has a worker in the fifth of eight events of one hook. The first shows it that they are quick, so it takes the
// others together. The fifth and the seventh recur.
func inMidClaim(env *harness.Env) *harness.Process {
	env.T.Helper()
	env.Eval(`$now = time();
		foreach (range(1, 8) as $n) {
			$args = ["event $n", $n === 5 ? 'go' : null];
			$n === 5 || $n === 7 ? wp_schedule_event($now, 'hourly', 'act', $args) : wp_schedule_single_event($now, 'act', $args);
		}`)
	worker := env.Work("--cron")
	waitForTag(env, "event 5")
	return worker
}

func assertEachRanOnceAndTwoRecur(env *harness.Env) {
	env.T.Helper()
	assert.Equal(env.T, numberedTags("event", 8), env.Tags())
	assert.Equal(env.T, `["event 5","event 7"]`, env.Eval(`
		$left = array_merge(...array_map(array_values(...), array_column(_get_cron_array(), 'act')));
		echo json_encode(array_column(array_column($left, 'args'), 0));`))
	assert.Empty(env.T, env.Column("SELECT option_name FROM wp_options WHERE option_name LIKE 'queuety_worker_cron_claim%'"))
}

func TestStopCutsNoEventAndLeavesTheRestDue(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	worker := inMidClaim(env)
	worker.Signal(syscall.SIGTERM)
	waitForLog(env, worker, "waiting for an event to end")
	env.Release("go")
	require.Zero(t, worker.Wait().Code)
	require.Equal(t, numberedTags("event", 5), env.Tags())
	require.Equal(t, "succeeded", eventOutcomes(env, "act")[4])

	requestCron(env)
	assertEachRanOnceAndTwoRecur(env)
}

func TestSecondSignalCutsAnEventAndTheHistorySaysSo(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	worker := inMidClaim(env)
	worker.Signal(syscall.SIGTERM)
	waitForLog(env, worker, "waiting for an event to end")
	worker.Signal(syscall.SIGTERM)
	worker.Wait()
	require.Equal(t, []string{"stopped"}, eventOutcomes(env, "act")[4:])

	env.MustRun("flush", "--cron")
	assertEachRanOnceAndTwoRecur(env)
}

func TestKilledWorkerLosesNoEventThatHadNotStartedAndEndsNoSeries(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	onCaches(t, func(t *testing.T, env *harness.Env) {
		worker := inMidClaim(env)
		env.WaitFor("the run to be on record", func() bool { return len(eventOutcomes(env, "act")) == 5 })
		worker.Signal(syscall.SIGKILL)
		worker.Wait()

		heir := env.Work("--cron")
		waitForTag(env, "event 8")
		heir.Stop()
		assertEachRanOnceAndTwoRecur(env)
		assert.Equal(t, []string{"lost", "succeeded", "succeeded", "succeeded"}, eventOutcomes(env, "act")[4:])
	})
}

func TestEventsBehindASlowOneReturnToTheSchedule(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	env := newSite(t, rig.SiteOptions{})
	worker := inMidClaim(env)
	env.WaitFor("the site to see the last event", func() bool {
		return env.Eval(`echo wp_next_scheduled('act', ['event 8', null]);`) != ""
	})
	env.Release("go")
	waitForTag(env, "event 8")
	worker.Stop()
	assertEachRanOnceAndTwoRecur(env)
}

func TestBrokenDeployConsumesNoEvents(t *testing.T) {
	t.Parallel()
	env := newSite(t, rig.SiteOptions{})
	folder := filepath.Join(env.Site.Dir, "wp-content/plugins/feeds")
	const main, lazy = `<?php // Plugin Name: Feeds
		add_action('feed', fn ($tag) => Plain\mark(require __DIR__ . '/lazy.php'));`, `<?php return $tag;`
	write := func(name, code string) { harness.WriteFile(t, filepath.Join(folder, name), code) }
	write("feeds.php", main)
	write("lazy.php", lazy)
	env.Eval(`update_option('active_plugins', ['feeds/feeds.php']);`)
	worker := env.Work("--cron")
	// The site itself may not boot.
	schedule := func(prefix string) {
		var events string
		for _, tag := range numberedTags(prefix, 5) {
			events += fmt.Sprintf(`s:%d:"%s";a:2:{s:8:"schedule";b:0;s:4:"args";a:1:{i:0;s:%[1]d:"%[2]s";}}`, len(tag), tag)
		}
		env.Exec(`UPDATE wp_options SET option_value = CONCAT('a:', SUBSTRING_INDEX(SUBSTRING(option_value, 3), ':', 1) + 1, ?,
			SUBSTRING(option_value, LOCATE('{', option_value) + 1)) WHERE option_name = 'cron'`, `:{i:9;a:1:{s:4:"feed";a:5:{`+events+`}}`)
	}

	require.NoError(t, os.Rename(folder, folder+".old"))
	schedule("moved")
	waitForLog(env, worker, "the file of an active plugin is missing")
	require.NoError(t, os.Rename(folder+".old", folder))
	waitForTag(env, "moved 5")

	write("feeds.php", main+"(")
	schedule("unbooted")
	waitForLog(env, worker, "events wait until this is mended")
	write("feeds.php", main)
	waitForTag(env, "unbooted 5")

	write("lazy.php", "<?php (")
	schedule("lazy")
	waitForLog(env, worker, "a hook is held until a file that does not parse has changed")
	env.Eval(`wp_schedule_single_event(time(), 'act', ['other hook']);`)
	waitForTag(env, "other hook")
	write("lazy.php", lazy)
	waitForTag(env, "lazy 5")

	assert.Equal(t, 1, strings.Count(worker.Stop().Stderr, "event failed"))
	assert.Equal(t, numberedTags("moved", 5), tagsLike(env, "moved"))
	assert.Equal(t, numberedTags("unbooted", 5), tagsLike(env, "unbooted"))
	assert.Equal(t, numberedTags("lazy", 5)[1:], tagsLike(env, "lazy"), "the first has failed, and is in the history")
}

func TestEventsNeedNothingOfQueuety(t *testing.T) {
	t.Parallel()
	t.Run("never installed", func(t *testing.T) {
		t.Parallel()
		env := newSite(t, rig.SiteOptions{})
		env.Exec("DROP TABLE " + strings.Join(env.Column(`SHOW TABLES LIKE 'wp\_queuety\_%'`), ", "))
		env.Eval(`wp_schedule_single_event(time(), 'act', ['event']);`)
		env.MustRun("flush", "--cron")
		assert.Equal(t, []string{"event"}, env.Tags())
		assert.Empty(t, env.Column(`SHOW TABLES LIKE 'wp\_queuety\_jobs'`))
	})
	t.Run("deactivated", func(t *testing.T) {
		t.Parallel()
		env := newSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
		worker := env.Work("--cron")
		env.Eval(`update_option('active_plugins', []); wp_schedule_single_event(time(), 'act', ['while it runs']);`)
		waitForTag(env, "while it runs")
		worker.Stop()
		env.Eval(`wp_schedule_single_event(time(), 'act', ['from the start']);`)
		worker = env.Work("--cron")
		waitForTag(env, "from the start")
		worker.Stop()
	})
}
