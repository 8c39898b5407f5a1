package commands_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestTablesRenamedByConstants(t *testing.T) {
	t.Parallel()
	for name, plugin := range map[string]rig.PluginState{"with the plugin": rig.PluginActive, "without": rig.PluginAbsent} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := harness.WithSite(t, rig.SiteOptions{
				Plugin: plugin, TablePrefix: "blog_",
				Config: "define('QUEUETY_TABLE_PREFIX', ' bg__ '); define('QUEUETY_TABLE_JOBS', 'tasks');",
			})
			if plugin == rig.PluginAbsent {
				env.MustRun("schema", "install")
			}

			env.MustRun("dispatch", "go")
			env.MustRun("flush")

			assert.Equal(t, []string{"completed"}, column(env, "SELECT status FROM blog_tasks"))
			assert.Equal(t, []string{"started", "completed"}, column(env, "SELECT event FROM blog_bg_logs ORDER BY id"))
		})
	}
}

// Workers coordinate through their own tables, so one with a DSN must find the same as one that boots the site.
func TestTablesRenamedByFlagAreSharedWithTheSite(t *testing.T) {
	t.Parallel()
	site := harness.WithSite(t, rig.SiteOptions{Config: "define('QUEUETY_TABLE_JOBS', 'tasks'); define('QUEUETY_TABLE_LOGS', 'task-log');"})
	site.MustRun("schema", "install")
	site.MustRun("limit", "set", "go", "1", "1h")
	env := within(t, site.WithoutPHP(), "QUEUETY_WORKER_TABLE_NAMES=jobs=wp_tasks, LOGS = wp_task-log")

	env.MustRun("dispatch", "go")
	env.MustRun("dispatch", "go")
	env.MustRun("flush")

	assert.Equal(t, []string{"completed", "pending"}, column(env, "SELECT status FROM wp_tasks ORDER BY id"))
	assert.Equal(t, 2, env.Int("SELECT COUNT(*) FROM `wp_task-log`"))
	assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs"))
}

func TestMissingTablesAreRefusedUntilInstalled(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.Exec("DROP TABLE wp_queuety_jobs")
	for _, line := range []string{"work", "flush", "dispatch go", "status", "recover", "limit list", "schema upgrade"} {
		t.Run(line, func(t *testing.T) { assertRefused(within(t, env), words(line), "wp_queuety_jobs", "schema install") })
	}

	env.MustRun("schema", "install")
	requireWorks(env, "go")

	env.Exec("DROP TABLE wp_queuety_logs")
	assertRefused(env, words("work"), "wp_queuety_logs", "schema install")
}

func describeJobsTable(env *harness.Env) []string {
	env.T.Helper()
	const where = " WHERE table_schema = DATABASE() AND table_name = 'wp_queuety_jobs' ORDER BY 1"
	return append(
		column(env, `SELECT CONCAT_WS(' ', ordinal_position, column_name, column_type, is_nullable, column_default, collation_name)
			FROM information_schema.columns`+where),
		column(env, `SELECT CONCAT_WS(' ', index_name, seq_in_index, column_name, non_unique, collation)
			FROM information_schema.statistics`+where)...)
}

func TestOldTablesAreUpgradedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	fresh := describeJobsTable(env)
	env.Exec(`ALTER TABLE wp_queuety_jobs
		DROP INDEX idx_queue_claim, DROP INDEX idx_status_completed, DROP INDEX idx_handler_status, DROP INDEX idx_group_status,
		DROP COLUMN concurrency_group, DROP COLUMN concurrency_limit, DROP COLUMN cost_units`)
	old := describeJobsTable(env)
	id := env.Add("go", `{}`)

	for _, line := range []string{"work", "flush", "dispatch go", "status"} {
		assertRefused(env, words(line), "wp_queuety_jobs", "v0.13", "schema upgrade")
	}
	env.MustRun("schema", "install")
	assert.Equal(t, old, describeJobsTable(env))

	assert.Contains(t, env.MustRun("schema", "upgrade"), "added 7 ")
	assert.Equal(t, fresh, describeJobsTable(env))
	assert.Contains(t, env.MustRun("schema", "upgrade"), "added 0 ")
	env.MustRun("flush")
	assert.Equal(t, "completed", env.Job(id).Status)

	env.Exec("ALTER TABLE wp_queuety_jobs DROP INDEX idx_queue_claim")
	assertRefused(env, words("work"), "idx_queue_claim", "schema upgrade")
	env.MustRun("schema", "upgrade")
	assert.Equal(t, fresh, describeJobsTable(env))
}
