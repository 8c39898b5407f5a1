package schedulers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestEachActionRunsOnceBesideOtherRunners(t *testing.T) {
	t.Parallel()
	withEachCopy(t, func(t *testing.T) {
		env := withActions(t, "")
		env.Eval(`as_schedule_single_action(time() - 3601, 'act', ['theirs', 'go'], 'shared');
			as_schedule_single_action(time() - 3600, 'act', ['next'], 'shared');
			foreach (range(1, 98) as $n) as_schedule_single_action(time() - 3599, $n % 2 ? 'act' : 'other', ["$n"], 'group' . $n % 3);`)
		assert.Regexp(t, `100 actions of Action Scheduler are more .*\s+Fix: .* --action-scheduler`, env.MustRun("doctor"))
		theirs := request(env, `add_filter('action_scheduler_queue_runner_batch_size', fn () => 1); ActionScheduler::runner()->run();`)
		waitForTag(env, "theirs")

		worker := env.Work("--action-scheduler")
		env.WaitForMarks(30)
		assert.NotContains(t, env.Tags(), "next", "its group's place is the other runner's")
		env.Release("go")
		theirs()
		waitForActions(env, 100, "status = 'complete' AND attempts = 1 AND hook IN ('act', 'other')")
		worker.Stop()

		assert.Len(t, env.Tags(), 100)
		assert.NotZero(t, logged(env, "act", "action complete via queuety-worker"))
		assertNothingIsClaimed(env)
	})
}

func TestBadActionsFailAloneWithTheirCauseAndRecurOnce(t *testing.T) {
	t.Parallel()
	withEachCopy(t, func(t *testing.T) {
		env := withActions(t, "")
		setActionRule(env, admission.HookRule{Pattern: "hangs", Timeout: 3 * time.Second})
		addSiteCode(env, `add_action('action_scheduler_before_execute', fn ($id) => do_action('before ' . ActionScheduler::store()->fetch_action($id)->get_hook()));
			add_action('before throws_early', fn () => throw new Exception('Too early'));
			add_action('before fatal_early', fn () => eval('function strlen() {}'));
			add_action('action_scheduler_completed_action', fn () => did_action('killed_late') && posix_kill(getmypid(), 9));
			add_action('killed_late', '__return_true');
			add_action('deleted', fn () => add_action('action_scheduler_completed_action', [ActionScheduler::store(), 'delete_action']));`)
		causes := map[string]string{
			"hangs": "maximum execution time", "throws": "No luck", "exits": "exit()", "fatal": "Cannot redeclare", "killed": "killed",
			"transaction": "transaction open", "orphan": "no callbacks", "vetoed": "Vetoed", "throws_early": "Too early", "fatal_early": "Cannot redeclare",
		}
		code := `as_schedule_recurring_action(time() - 1, 3600, 'killed_late'); as_schedule_recurring_action(time() - 1, 3600, 'deleted');`
		for hook := range causes {
			code += fmt.Sprintf(`as_schedule_recurring_action(time() - 1, 3600, '%[1]s', [], '%[1]s'); as_enqueue_async_action('act', ['fine'], '%[1]s');`, hook)
		}
		env.Eval(code)

		result := env.Run("flush", "--action-scheduler", "--workers=3")

		assert.Len(t, tagsLike(env, "fine"), len(causes))
		for hook, cause := range causes {
			assert.Equal(t, []string{"failed", "pending"}, statuses(env, hook), hook)
			assert.Equal(t, 1, logged(env, hook, "%"+cause+"%"), hook)
			assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_runs WHERE hook = ? AND outcome = 'failed' AND INSTR(error, ?)", hook, cause), hook)
			assert.Contains(t, result.Stderr, `"action failed" hook=`+hook+" ")
		}
		assert.Equal(t, []string{"unexpected shutdown, failed"}, tagsLike(env, "unexpected"))
		assert.Equal(t, []string{"complete", "pending"}, statuses(env, "killed_late"))
		assert.Equal(t, []string{"pending"}, statuses(env, "deleted"))
		assert.Equal(t, []string{"succeeded", "succeeded"}, append(actionOutcomes(env, "killed_late"), actionOutcomes(env, "deleted")...))
		assertNothingIsClaimed(env)
	})
}

func TestActionsTimeoutIsTheSitesFailurePeriod(t *testing.T) {
	t.Parallel()
	env := withActions(t, "")
	addSiteCode(env, `add_filter('action_scheduler_failure_period', fn () => 2);`)
	env.Eval(`as_enqueue_async_action('hangs');`)
	assert.Contains(t, env.Run("flush", "--action-scheduler").Stderr, "maximum execution time of 2 seconds")
}

func TestOnlyASecondSignalCutsAnAction(t *testing.T) {
	t.Parallel()
	withEachCopy(t, func(t *testing.T) {
		env := withActions(t, "")
		addSiteCode(env, `add_filter('action_scheduler_timeout_period', fn () => 5);`)
		env.Eval(`as_enqueue_async_action('act', ['spared', 'go'], 'a'); as_enqueue_async_action('act', ['next'], 'a');
			as_schedule_recurring_action(time(), 3600, 'other', ['cut', 'never'], 'b');`)
		worker := env.Work("--action-scheduler", "--workers=2")
		env.WaitForMarks(2)

		worker.Signal(syscall.SIGTERM)
		env.WaitFor("the notice", func() bool { return strings.Contains(worker.Stderr(), "waiting for an action to end") })
		env.Exec("UPDATE wp_actionscheduler_actions SET last_attempt_gmt = '2020-01-01' WHERE status = 'in-progress'")
		waitForActions(env, 0, "last_attempt_gmt = '2020-01-01'")
		env.Eval(`(new ActionScheduler_QueueCleaner())->mark_failures();`)
		assert.Equal(t, 2, count(env, "status = 'in-progress'"), "its cleaner leaves them alone")

		env.Release("go")
		waitForActions(env, 1, "hook = 'act' AND status = 'complete'")
		worker.Signal(syscall.SIGTERM)
		worker.Wait()

		assert.Equal(t, []string{"complete", "pending"}, statuses(env, "act"))
		assert.Equal(t, []string{"failed", "pending"}, statuses(env, "other"))
		assert.Equal(t, []string{"stopped"}, actionOutcomes(env, "other"))
		assert.Equal(t, 1, logged(env, "other", "action failed%cut short%"))
		assertNothingIsClaimed(env)
	})
}

func TestActionsOfADeadWorkerAreSettledAndRecurOnce(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	// A worker that is only frozen has PHP processes which go on, and finish what the heir has failed.
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withEachCopy(t, func(t *testing.T) {
				const groups = 22 // its own cleaner would settle 20, and its runner end their series after five
				env := withActions(t, "")
				env.Eval(fmt.Sprintf(`foreach (range(1, %d) as $n) as_schedule_recurring_action(time() - 9, 3600, 'act', ["held $n", 'go'], "g$n");
					foreach (range(1, 9) as $n) as_schedule_single_action(time() - 9, 'other', ["quick $n", $n === 5 ? 'go' : null]);`, groups))
				dead := env.Work("--action-scheduler", "--workers=30")
				env.WaitForMarks(groups + 5)
				dead.Signal(signal)

				heir := env.Work("--action-scheduler")
				waitForActions(env, groups+1, "status = 'failed'")
				waitForTag(env, "quick 9")
				waitForActions(env, groups, "hook = 'act' AND status = 'pending'")
				env.WaitFor("the history", func() bool {
					return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_runs WHERE outcome = 'lost'") == groups+1
				})
				if signal == syscall.SIGSTOP {
					env.Release("go")
					waitForActions(env, groups, "hook = 'act' AND status = 'complete'")
					dead.Signal(syscall.SIGCONT)
					dead.Stop()
				}
				heir.Stop()

				assert.Equal(t, 2*groups, count(env, "hook = 'act'"))
				assert.Len(t, env.Tags(), groups+9)
				assert.Len(t, actionOutcomes(env, "other"), 9)
				assertNothingIsClaimed(env)
			})
		})
	}
}

func TestActionThatReturnsDuringAnOutageIsComplete(t *testing.T) {
	t.Parallel()
	rigtest.Slow(t)
	withEachCopy(t, func(t *testing.T) {
		env := withActions(t, "")
		proxy, err := rig.StartProxy(t.Context(), env.DB.Server.Port)
		require.NoError(t, err)
		t.Cleanup(proxy.Close)
		config, err := os.ReadFile(filepath.Join(env.Site.Dir, "wp-config.php"))
		require.NoError(t, err)
		harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-config.php"),
			strings.ReplaceAll(string(config), fmt.Sprint("127.0.0.1:", env.DB.Server.Port), fmt.Sprint("127.0.0.1:", proxy.Port)))
		env.Eval(`as_schedule_recurring_action(time() - 9, 3600, 'act', ['through', 'go']); as_enqueue_async_action('other', ['after']);`)
		worker := env.Work("--action-scheduler")
		pid := env.WaitForMarks(1)[0].Pid

		proxy.Refuse(true)
		proxy.Cut()
		env.Release("go")
		env.WaitFor("PHP to give the database up", func() bool { return syscall.Kill(pid, 0) != nil })
		assert.Equal(t, []string{"in-progress"}, statuses(env, "act"))
		proxy.Refuse(false)
		waitForTag(env, "after")
		worker.Stop()

		assert.Equal(t, []string{"complete", "pending"}, statuses(env, "act"))
		assert.Equal(t, []string{"succeeded"}, actionOutcomes(env, "act"))
		assert.Equal(t, []string{"through", "after"}, env.Tags())
	})
}

func TestNoActionRunsWithoutAClaim(t *testing.T) {
	t.Parallel()
	env := withActions(t, "")
	env.Eval(`as_enqueue_async_action('act', ['unclaimed']);`)
	env.Exec("ALTER TABLE wp_actionscheduler_claims DROP date_created_gmt")
	assert.Contains(t, env.Run("flush", "--action-scheduler").Stderr, "cannot run actions: claim actions")
	assert.Empty(t, env.Tags())
}

func TestBrokenDeployConsumesNoActions(t *testing.T) {
	t.Parallel()
	env := withActions(t, "")
	folder := filepath.Join(env.Site.Dir, "wp-content", "plugins", "feed")
	harness.WriteFile(t, filepath.Join(folder, "feed.php"), `<?php add_action('feed', function () { require __DIR__ . '/library.php'; Plain\mark('fed'); });`)
	harness.WriteFile(t, filepath.Join(folder, "library.php"), `<?php broken(`)
	env.Eval(`update_option('active_plugins', ['feed/feed.php']); foreach (range(1, 5) as $n) as_enqueue_async_action('feed');`)
	pending := slices.Repeat([]string{"pending"}, 5)

	require.NoError(t, os.Rename(folder, folder+".old"))
	worker := env.Work("--action-scheduler")
	env.WaitFor("the hold", func() bool { return strings.Contains(worker.Stderr(), "the file of an active plugin is missing") })
	assert.Equal(t, pending, statuses(env, "feed"))

	require.NoError(t, os.Rename(folder+".old", folder))
	env.WaitFor("the hold", func() bool { return strings.Contains(worker.Stderr(), "does not parse") })
	passProbe(env)
	assert.Equal(t, append([]string{"failed"}, pending[1:]...), statuses(env, "feed"))

	harness.WriteFile(t, filepath.Join(folder, "library.php"), `<?php // whole`)
	waitForActions(env, 4, "hook = 'feed' AND status = 'complete'")
	worker.Stop()
}

func TestBacklogOfActionsWaitsOutADeployThatBeginsInIt(t *testing.T) {
	t.Parallel()
	// The second action begins the copy, whose file the others load. A slow boot would have them all share its process.
	env := withActions(t, `usleep(250000);
		$wp_filter['copied'][10][] = ['accepted_args' => 1, 'function' => function ($begins) {
			require ABSPATH . 'library.php';
			$begins && file_put_contents(ABSPATH . 'library.php', '<?php broken(') && usleep(400000);
			Plain\mark('copied');
		}];`)
	library := harness.WriteFile(t, filepath.Join(env.Site.Dir, "library.php"), "<?php")
	env.Eval(`foreach ([0, 1, 0, 0] as $n => $begins) as_schedule_single_action(time() - 60 + $n, 'copied', [$begins, $n]);`)
	flush := env.Start("flush", "--action-scheduler", "--workers=1")
	env.WaitForMarks(2)

	harness.WriteFile(t, library, "<?php // whole")

	require.Zero(t, flush.Wait().Code)
	assert.Equal(t, 4, count(env, "hook = 'copied' AND status = 'complete'"))
}
