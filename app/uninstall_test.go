package app_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/actions"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const (
	workersTables = "SHOW TABLES LIKE '%queuety\\_worker\\_%'"
	liveWorker    = " VALUES (1, 'host', 7, 'default', 4, UTC_TIMESTAMP(), UTC_TIMESTAMP() + INTERVAL 1 HOUR)"
)

func answering(env *harness.Env, answer string, args ...string) harness.Result {
	env.T.Helper()
	typed, err := os.Open(harness.WriteFile(env.T, filepath.Join(env.Dir, "answer"), answer))
	require.NoError(env.T, err)
	defer typed.Close()
	defer func(original *os.File) { os.Stdin = original }(os.Stdin)
	os.Stdin = typed
	return env.Run(args...)
}

func TestUninstallAsksAndLeavesThePluginsData(t *testing.T) {
	env := goOnly(t)
	env.Add("go", `{}`)
	plugins := env.Checksums()
	env.MustRun("limit", "set", "go", "1", "1h")
	env.Exec("INSERT INTO wp_queuety_worker_callbacks VALUES (1, '{}', 0)")
	installed := env.Checksums()

	for _, answer := range []string{"", "\n", "n\n"} {
		result := answering(env, answer, "uninstall")
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, "1 rate limit")
		assert.Contains(t, result.Stderr, "1 callback that `flush` would still run")
	}
	env.GrantOnly(rowPrivileges)
	env.AssertRefused(strings.Fields("uninstall --yes"), "--dsn of a user who has DROP")
	env.GrantOnly("ALL")
	assert.Equal(t, installed, env.Checksums())

	env.Exec("INSERT INTO wp_queuety_worker_workers" + liveWorker)
	env.AssertRefused(strings.Fields("uninstall --yes"), "a worker is alive")
	env.Exec("UPDATE wp_queuety_worker_workers SET beat_at = '2020-01-01'")

	assert.Zero(t, answering(env, "y\n", "uninstall").Code)
	assert.Equal(t, plugins, env.Checksums())
	assert.Contains(t, env.MustRun("uninstall"), "nothing to remove")
}

func TestPlaceholderActionsAreNotListedAndGoWithUninstall(t *testing.T) {
	env := goOnly(t)
	env.AddSchedulerTables()
	env.AddActions(2, actions.FenceHook, "", "pending", time.Hour)
	env.AddActions(1, "theirs", "", "pending", time.Hour)
	env.Exec("CREATE TABLE wp_actionscheduler_claims (claim_id SERIAL)")
	env.Exec("INSERT INTO wp_actionscheduler_claims VALUES (1), (2), (3)")
	env.Exec("ALTER TABLE wp_actionscheduler_actions ADD claim_id BIGINT UNSIGNED")
	env.Exec("UPDATE wp_actionscheduler_actions SET claim_id = IF(hook = 'theirs', 3, action_id)")

	list := env.MustRun("hook", "list")
	assert.Contains(t, list, "theirs")
	assert.NotContains(t, list, actions.FenceHook)

	assert.Contains(t, env.MustRun("uninstall", "--yes"), actions.FenceHook)
	assert.Equal(t, []string{"theirs"}, env.Column("SELECT hook FROM wp_actionscheduler_actions"))
	assert.Equal(t, []string{"3"}, env.Column("SELECT claim_id FROM wp_actionscheduler_claims"))
}

func TestUninstallRemovesTheCompanionAndTheCronMarker(t *testing.T) {
	env := withSite(t, rig.SiteOptions{})
	const traces = "SELECT COUNT(*) FROM wp_options WHERE CONCAT(option_name, option_value) LIKE '%queuety\\_worker%'"
	env.MustRun("companion", "install")
	env.Eval(`_set_cron_array([]); wp_schedule_single_event(time() - 5, 'due'); wp_schedule_single_event(time() + 3600, 'later');`)
	env.MustRun("flush", "--cron")
	require.Greater(t, env.Int(traces), 1)

	env.MustRun("uninstall", "--yes")

	assert.Empty(t, env.Column(workersTables))
	assert.Equal(t, []string{"queuety_worker_no_companion"}, env.Column(strings.Replace(traces, "COUNT(*)", "option_name", 1)))
	assert.NoFileExists(t, filepath.Join(env.Site.Dir, "wp-content/mu-plugins/queuety-worker-companion.php"))
	assert.Equal(t, "1", env.Eval(`echo wp_next_scheduled('later') > 0;`))
}

func TestHookCommandsAndUninstallOnANetworkWithoutQueuety(t *testing.T) {
	rigtest.Slow(t)
	env := withSite(t, rig.SiteOptions{Multisite: true, Plugin: rig.PluginInactive})
	const journal = "SELECT COUNT(*) FROM wp_2_options WHERE option_name LIKE 'queuety\\_worker\\_cron%'"
	_, err := env.Site.Second().Eval(t.Context(), `wp_schedule_single_event(time() - 5, 'due'); wp_schedule_single_event(time() + 3600, 'later');`)
	require.NoError(t, err)
	env.MustRun("flush", "--cron", "--network")
	require.NotZero(t, env.Int(journal))

	assert.Regexp(t, `second.* later +event`, env.MustRun("hook", "list", "--network"))
	assert.Regexp(t, `second.* due +event +succeeded`, env.MustRun("hook", "log", "due", "--network"))

	env.MustRun("uninstall", "--yes", "--network")
	assert.Empty(t, env.Column(workersTables))
	assert.Zero(t, env.Int(journal))
}

func TestUpgradeAndUninstallOfANetwork(t *testing.T) {
	env := withSite(t, rig.SiteOptions{Multisite: true})
	companion := filepath.Join(env.Site.Dir, "wp-content/mu-plugins/queuety-worker-companion.php")
	second := "--url=" + env.Column("SELECT CONCAT(domain, path) FROM wp_blogs WHERE blog_id = 2")[0]
	env.MustRun("schema", "upgrade", "--network")
	assert.NotContains(t, env.Column(workersTables), "wp_2_queuety_worker_claims", "it has no queue")
	env.MustRun("schema", "install", second)
	env.MustRun("schema", "upgrade", "--network")
	env.MustRun("companion", "install")
	require.Subset(t, env.Column(workersTables), []string{"wp_queuety_worker_network", "wp_queuety_worker_claims", "wp_2_queuety_worker_claims"})

	env.Exec("INSERT INTO wp_queuety_worker_network" + liveWorker)
	env.AssertRefused([]string{"uninstall", "--yes", second}, "a worker is alive")
	env.Exec("DELETE FROM wp_queuety_worker_network")
	env.MustRun("uninstall", "--yes", second)
	assert.NotContains(t, env.Column(workersTables), "wp_2_queuety_worker_claims")
	assert.Contains(t, env.Column(workersTables), "wp_queuety_worker_claims")
	assert.FileExists(t, companion, "the other site loads it")

	env.MustRun("schema", "upgrade", second)
	env.Exec("UPDATE wp_blogs SET archived = 1 WHERE blog_id = 2")
	env.MustRun("uninstall", "--yes", "--network")
	assert.Empty(t, env.Column(workersTables))
	assert.NoFileExists(t, companion)
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_sitemeta WHERE meta_key = 'queuety_worker_no_companion'"))
}
