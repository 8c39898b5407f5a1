package schedulers_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// addFixture makes a file of testdata/php a must-use plugin, which loads after plain.php.
func addFixture(env *harness.Env, name string) {
	env.T.Helper()
	code, err := os.ReadFile(rigtest.Fixture("php/" + name))
	require.NoError(env.T, err)
	harness.WriteFile(env.T, filepath.Join(env.Site.Dir, "wp-content", "mu-plugins", "then-"+name), string(code))
}

// postponeAll leaves none of the events and actions due that a site's plugins have scheduled for themselves.
func postponeAll(env *harness.Env) {
	env.T.Helper()
	env.Eval(`_set_cron_array(array_combine(array_map(fn ($at) => $at + 9999, array_keys(_get_cron_array())), _get_cron_array()));
		isset($wpdb->actionscheduler_actions) && $wpdb->query("UPDATE $wpdb->actionscheduler_actions SET scheduled_date_gmt = '2100-01-01'");`)
}

// requestCron serves a GET for the site's wp-cron.php through php-cgi, as if the last one's lock had run out.
// It takes the worker's flags: with --action-scheduler, the event of that scheduler's runner is due too.
func requestCron(env *harness.Env, flags ...string) {
	env.T.Helper()
	code := `delete_transient('doing_cron'); echo get_option('siteurl'), '/wp-cron.php';`
	if slices.Contains(flags, "--action-scheduler") {
		code += `wp_clear_scheduled_hook('action_scheduler_run_queue', ['WP Cron'])
			&& wp_schedule_event(time(), 'every_minute', 'action_scheduler_run_queue', ['WP Cron']);`
	}
	require.NoError(env.T, env.Site.RequestCron(env.T.Context(), env.Eval(code), "TEST_DIR="+env.Dir))
}

// flushLog runs flush --cron with more flags, and returns its log. PHP has no memory_limit, as on most command lines.
func flushLog(env *harness.Env, flags ...string) string {
	env.T.Helper()
	result := env.Run(slices.Concat([]string{"flush", "--cron", harness.PHPFlag(env.T, "-d memory_limit=-1")}, flags)...)
	require.Zero(env.T, result.Code, result.Stderr)
	return result.Stderr
}

// runDue runs what is due on a site, and returns the worker's log, if there is a worker.
type runDue func(env *harness.Env, flags ...string) (log string)

// underBoth runs a test under flush, and under wp-cron.php, which shows that it expects the right thing.
func underBoth(t *testing.T, test func(t *testing.T, run runDue)) {
	t.Helper()
	t.Run("wp-cron.php", func(t *testing.T) {
		t.Parallel()
		test(t, func(env *harness.Env, flags ...string) string {
			requestCron(env, flags...)
			return ""
		})
	})
	t.Run("worker", func(t *testing.T) {
		t.Parallel()
		test(t, flushLog)
	})
}

// startRunner starts what runs a site's events and actions, and returns a way to wait for their effects.
type startRunner func(env *harness.Env) (waitFor func(what string, cond func() bool))

// whileRunning runs a test beside a worker that has run an event already, and under repeated requests for wp-cron.php.
func whileRunning(t *testing.T, test func(t *testing.T, start startRunner)) {
	t.Helper()
	t.Run("wp-cron.php", func(t *testing.T) {
		t.Parallel()
		test(t, func(env *harness.Env) func(string, func() bool) {
			return func(what string, cond func() bool) {
				env.WaitFor(what, func() bool {
					requestCron(env, "--action-scheduler")
					return cond()
				})
			}
		})
	})
	t.Run("worker", func(t *testing.T) {
		t.Parallel()
		var worker *harness.Process
		test(t, func(env *harness.Env) func(string, func() bool) {
			env.Eval(`wp_schedule_single_event(time(), 'act', ['started']);`)
			worker = env.Work("--cron", "--action-scheduler")
			waitForTag(env, "started")
			return env.WaitFor
		})
		worker.Stop()
	})
}

// tagsLike returns the tags so far that begin with a prefix.
func tagsLike(env *harness.Env, prefix string) []string {
	env.T.Helper()
	return slices.DeleteFunc(env.Tags(), func(tag string) bool { return !strings.HasPrefix(tag, prefix) })
}

// requireCompleted wants one action of a hook to have completed, and none to have failed.
func requireCompleted(env *harness.Env, hook string) {
	env.T.Helper()
	require.Empty(env.T, env.Column(`SELECT message FROM wp_actionscheduler_logs JOIN wp_actionscheduler_actions USING (action_id)
		WHERE hook = ? AND message LIKE '%failed%'`, hook))
	require.Equal(env.T, 1, count(env, "status = 'complete' AND hook = '"+hook+"'"))
}
