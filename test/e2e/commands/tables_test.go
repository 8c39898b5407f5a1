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

			assert.Equal(t, []string{"completed"}, env.Column("SELECT status FROM blog_tasks"))
			assert.Equal(t, []string{"started", "completed"}, env.Column("SELECT event FROM blog_bg_logs ORDER BY id"))
		})
	}
}

// Workers coordinate through their own tables, so one with a DSN must find the same as one that boots the site.
func TestTablesRenamedByFlagAreSharedWithTheSite(t *testing.T) {
	t.Parallel()
	site := harness.WithSite(t, rig.SiteOptions{Config: "define('QUEUETY_TABLE_JOBS', 'tasks'); define('QUEUETY_TABLE_LOGS', 'task-log');"})
	site.MustRun("schema", "install")
	site.MustRun("limit", "set", "go", "1", "1h")
	env := site.WithoutPHP().Within(t, "QUEUETY_WORKER_TABLE_NAMES=jobs=wp_tasks, LOGS = wp_task-log")

	env.MustRun("dispatch", "go")
	env.MustRun("dispatch", "go")
	env.MustRun("flush")

	assert.Equal(t, []string{"completed", "pending"}, env.Column("SELECT status FROM wp_tasks ORDER BY id"))
	assert.Equal(t, 2, env.Int("SELECT COUNT(*) FROM `wp_task-log`"))
	assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs"))
}
