package commands_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func pending(env *harness.Env, flags ...string) int {
	env.T.Helper()
	queues := harness.Decode[[]struct{ Pending int }](env, append([]string{"status"}, flags...)...)
	return queues[len(queues)-1].Pending
}

func TestCommandsThatNeedOnlyTheDatabaseLoadNoPlugin(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	env.Add(phpHandler, `{}`)
	env.WithoutPHP().MustRun("recover")
	env.Exec("INSERT INTO wp_queuety_worker_handlers VALUES ('resize', NOW())")
	const broken = `touch(getenv('TEST_DIR') . '/loaded'); absent_function();`
	env.AddMustUse(broken)
	harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content", "object-cache.php"), "<?php "+broken)
	harness.WriteFile(t, filepath.Join(env.Site.Dir, ".maintenance"), "<?php $upgrading = time();")

	for _, line := range []string{
		"status", "list", "inspect 1", "workers", "log", "metrics", "pause default", "resume default", "bury 1", "retry 1", "retry-buried",
		"limit set go 1 1h", "limit unset go", "handler forget resize", "companion install", "companion remove", "delete 1",
	} {
		result := env.Run(strings.Fields(line)...)
		assert.Zero(t, result.Code, line)
		assert.Empty(t, result.Stderr, line)
	}
	assert.Zero(t, env.Count("pending"))
	assert.NoFileExists(t, filepath.Join(env.Dir, "loaded"))

	require.NoError(t, os.Remove(filepath.Join(env.Site.Dir, ".maintenance")))
	for line, code := range map[string]int{"limit list": 0, "schema install": 0, "schema upgrade": 0, "dispatch go": 1, "purge": 1, "recover": 1} {
		result := env.Run(strings.Fields(line)...)
		assert.Equal(t, code, result.Code, line)
		assert.Contains(t, result.Stderr, "absent_function", line)
	}
}

func TestURLPicksTheTablesOfABrokenNetwork(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{Multisite: true})
	env.WithoutPHP().MustRun("schema", "install", "--table-prefix=wp_2_")
	env.WithoutPHP().MustRun("dispatch", "go", "--table-prefix=wp_2_")
	env.AddMustUse(`absent_function();`)

	assert.Equal(t, 1, pending(env, "--url=example.test/second"))
	assert.Zero(t, pending(env))
	assert.Equal(t, 1, env.Run("status", "--url=example.test/third").Code)
}

// The harness leaves tables under the usual names, as a site does that has renamed its own.
func TestNoCommandReadsTablesThatTheSiteHasLeft(t *testing.T) {
	t.Parallel()
	const rename = `define('QUEUETY_TABLE_JOBS', 'tasks');`
	breakSite := func(env *harness.Env) {
		harness.WriteFile(env.T, filepath.Join(env.Site.Dir, "wp-content", "mu-plugins", "_broken.php"), "<?php absent_function();")
	}

	t.Run("by wp-config.php", func(t *testing.T) {
		t.Parallel()
		env := harness.WithSite(t, rig.SiteOptions{Config: rename})
		env.MustRun("schema", "install")
		env.MustRun("dispatch", "go")
		breakSite(env)
		assert.Equal(t, 1, pending(env))
	})
	t.Run("by a must-use plugin, before the new tables exist", func(t *testing.T) {
		t.Parallel()
		env := harness.WithSite(t, rig.SiteOptions{})
		env.AddMustUse(rename)
		env.AssertRefused([]string{"status"}, "wp_tasks does not exist")
	})
	t.Run("by code that only a boot finds", func(t *testing.T) {
		t.Parallel()
		env := harness.WithSite(t, rig.SiteOptions{})
		env.AddMustUse("require '" + harness.WriteFile(t, filepath.Join(env.Dir, "names.php"), "<?php "+rename) + "';")
		env.MustRun("schema", "install")
		env.MustRun("dispatch", "go")
		assert.Equal(t, 1, pending(env))

		breakSite(env)
		env.AssertRefused([]string{"pause", "default"}, "jobs=wp_tasks", "--table-names", "absent_function")
		assert.Equal(t, 1, pending(env, "--table-names=jobs=wp_tasks"))
		assert.Zero(t, pending(env, "--table-names=jobs=wp_queuety_jobs"))
	})
}
