package limits

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const (
	dispatchLimited = `Queuety::dispatch('mail')->rate_limit(2, 3600)->id();`
	dispatchPlain   = `Queuety::dispatch('mail')->id();`
	// countStored prints how many limits are stored, before the end of the request can make up for anything.
	countStored = `echo $wpdb->get_var('SELECT COUNT(*) FROM wp_queuety_worker_limits');`
)

func contentPath(env *harness.Env, name string) string {
	return filepath.Join(env.Site.Dir, "wp-content", name)
}

// request runs code as a page would, and returns what it printed. Not even a warning may come of it.
func request(env *harness.Env, code string) string {
	env.T.Helper()
	var stderr strings.Builder
	cmd := env.Site.Command(env.T.Context(), `use Queuety\Queuety; `+code)
	cmd.Stderr = &stderr
	printed, err := cmd.Output()
	require.NoError(env.T, err, stderr.String())
	require.Empty(env.T, stderr.String())
	return string(printed)
}

func TestCompanion(t *testing.T) {
	t.Parallel()
	site := withPlugin(t)
	file := contentPath(site, "mu-plugins/queuety-worker-companion.php")
	assert.Equal(t, "1", request(site, `echo Queuety::dispatch('mail')->rate_limit(2, 3600)->id();`))
	assert.Empty(t, rules(site), "without the companion")
	worker := site.Work()
	site.WaitForStatus(1, "completed")
	assert.FileExists(t, file)
	assert.Equal(t, 1, strings.Count(worker.Stop().Stderr, "installed the companion"))

	t.Run("a limit given at dispatch holds in the worker", func(t *testing.T) {
		env := afresh(t, site)
		request(env, strings.Repeat(dispatchLimited, 2)+strings.Repeat(dispatchPlain, 3))
		assert.Equal(t, 2, flushed(env, "mail"))
		request(env, `Queuety::rate_limiter()->register('mail', 4, 3600);`)
		assert.Equal(t, 4, flushed(env, "mail"))
		env.MustRun("limit", "unset", "mail", "--source=dispatch")
		assert.Equal(t, 5, flushed(env, "mail"))
	})

	t.Run("stored before the insert", func(t *testing.T) {
		const register = `Queuety::rate_limiter()->register('mail', 2, 3600);`
		env := afresh(t, site)
		env.Exec("RENAME TABLE wp_queuety_jobs TO jobs_away")
		defer env.Exec("RENAME TABLE jobs_away TO wp_queuety_jobs")
		// The plugin would make the table again, unless one with no use stands there.
		env.Exec("CREATE TABLE wp_queuety_jobs (id INT)")
		defer env.Exec("DROP TABLE wp_queuety_jobs")
		for _, code := range []string{dispatchLimited, register + dispatchPlain, register + `Queuety::batch([['handler' => 'mail']]);`} {
			env.Exec("DELETE FROM wp_queuety_worker_limits")
			assert.Equal(t, "1", request(env, `try { `+code+` } catch (PDOException) { `+countStored+` }`), code)
		}
	})

	t.Run("inside a transaction, stored by the end of the request", func(t *testing.T) {
		env := afresh(t, site)
		request(env, `$pdo = Queuety::connection()->pdo(); $pdo->beginTransaction();`+dispatchLimited+`$pdo->commit();`)
		assert.Equal(t, []string{"mail: 2 in 3600s from dispatch"}, rules(env.WithoutPHP()))
	})

	t.Run("writes only on a change, or once a minute", func(t *testing.T) {
		env := afresh(t, site)
		const countWrites = `register_shutdown_function(fn () => print(Queuety::connection()->pdo()
			->query("SHOW SESSION STATUS LIKE 'Com_replace'")->fetchColumn(1)));`
		assert.Equal(t, "1", request(env, strings.Repeat(dispatchLimited, 3)+countWrites))
		assert.Equal(t, "0", request(env, strings.Repeat(dispatchLimited, 3)+countWrites))
		assert.Equal(t, "1", request(env, `Queuety::dispatch('mail')->rate_limit(3, 3600)->id();`+countWrites))

		request(env, dispatchLimited)
		env.Exec("UPDATE wp_queuety_worker_limits SET given_at = '2020-02-03 04:05:06'")
		assert.Equal(t, "0", request(env, dispatchPlain+countWrites))
		assert.Contains(t, env.WithoutPHP().MustRun("limit", "list", "--format=json"), `"last_given":"2020-02-03 04:05:06"`)
		assert.Equal(t, "1", request(env, dispatchLimited+countWrites))
		assert.Equal(t, "0", request(env, dispatchLimited+countWrites))
	})

	t.Run("a deploy changes the limit, and never removes it", func(t *testing.T) {
		env := afresh(t, site)
		shop := contentPath(env, "plugins/shop.php")
		deployAndVisit := func(code string) []string {
			require.NoError(t, os.WriteFile(shop, []byte(`<?php use Queuety\Queuety; `+code), 0o600))
			request(env, `require '`+shop+`';`)
			return rules(env.WithoutPHP())
		}
		assert.Equal(t, []string{"mail: 2 in 3600s from dispatch"}, deployAndVisit(dispatchLimited))
		assert.Equal(t, []string{"mail: 7 in 60s from dispatch"}, deployAndVisit(`Queuety::dispatch('mail')->rate_limit(7, 60)->id();`))
		assert.Equal(t, []string{"mail: 7 in 60s from dispatch"}, deployAndVisit(dispatchPlain))
		assert.Contains(t, env.WithoutPHP().Run("limit", "unset", "mail").Stderr, "give --source=dispatch")
	})

	t.Run("a malformed limit", func(t *testing.T) {
		env := afresh(t, site)
		request(env, `Queuety::dispatch('mail')->rate_limit(-1, 60)->id();`)
		assertWaitsForMending(env, "mail", int64(env.Int("SELECT id FROM wp_queuety_jobs")))
	})

	t.Run("without its table", func(t *testing.T) {
		env := afresh(t, site)
		env.Exec("DROP TABLE wp_queuety_worker_limits")
		request(env, dispatchLimited)
		assert.Equal(t, 1, env.Count("pending"))
	})

	t.Run("another release's is replaced", func(t *testing.T) {
		env := afresh(t, site)
		assert.NotContains(t, env.Run("flush").Stderr, "companion")
		require.NoError(t, os.WriteFile(file, []byte("<?php /* Plugin Name: queuety-worker companion */"), 0o600))
		assert.Contains(t, env.Run("flush").Stderr, "replaced the companion")

		request(env, dispatchLimited)
		assert.Equal(t, []string{"mail: 2 in 3600s from dispatch"}, rules(env.WithoutPHP()))
	})

	t.Run("back after a deploy has dropped it", func(t *testing.T) {
		rigtest.Slow(t)
		env := afresh(t, site)
		worker := env.Work()
		env.WaitForStatus(env.Add("mail", "{}"), "completed")
		require.NoError(t, os.Remove(file))
		env.WaitFor("the companion", func() bool { _, err := os.Stat(file); return err == nil })
		worker.Stop()
	})

	t.Run("left alone, with a warning", func(t *testing.T) {
		env := afresh(t, site)
		assertLeftAlone := func(because string) {
			t.Helper()
			assert.Regexp(t, "lacks this release's companion.*"+because, env.Run("flush").Stderr)
			assert.NoFileExists(t, file)
		}
		require.NoError(t, os.WriteFile(file, []byte("<?php // the site's own"), 0o600))
		assert.Contains(t, env.Run("flush").Stderr, "not ours")
		assert.Equal(t, 1, env.Run("companion", "install").Code)
		require.NoError(t, os.Remove(file))

		require.NoError(t, os.Chmod(filepath.Dir(file), 0o555))
		assertLeftAlone("is not writable")
		require.NoError(t, os.Chmod(filepath.Dir(file), 0o755))

		forbids := harness.WriteFile(t, contentPath(env, "mu-plugins/forbids.php"), "<?php define('DISALLOW_FILE_MODS', true);")
		assertLeftAlone("DISALLOW_FILE_MODS")
		assert.Contains(t, env.MustRun("companion", "install"), file)
		require.NoError(t, os.Remove(forbids))

		assert.Contains(t, env.MustRun("companion", "remove"), "Removed the companion")
		assertLeftAlone("has removed it")
		assert.Contains(t, env.MustRun("companion", "remove"), "was not installed")

		env.MustRun("companion", "install")
		require.NoError(t, os.Remove(file))
		assert.Contains(t, env.Run("flush").Stderr, "installed the companion")
		env.MustRun("uninstall", "--yes")
		assertLeftAlone("has removed it")
	})
}

func TestCompanionWithoutThePlugin(t *testing.T) {
	t.Parallel()
	env := onSite(t, rigtest.Database(t), rig.SiteOptions{})
	assert.NotContains(t, env.Run("flush").Stderr, "companion")
	assert.NoFileExists(t, contentPath(env, "mu-plugins/queuety-worker-companion.php"))
	env.MustRun("companion", "install")
	assert.Equal(t, "a page", request(env, `echo 'a page';`))

	result := env.WithoutPHP().Run("companion", "install")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "--path")
}

func TestCompanionWhenThePluginsInternalsDiffer(t *testing.T) {
	t.Parallel()
	site := withPlugin(t)

	// The site links to the copy that all tests share, so it gets one of its own.
	plugin := contentPath(site, "plugins/queuety")
	shared, _ := rig.PluginDir()
	require.NoError(t, os.Remove(plugin))
	require.NoError(t, os.CopyFS(plugin, os.DirFS(shared)))

	for name, c := range map[string]struct{ file, old, edited string }{
		"a final class":            {"Queue.php", "\nclass Queue ", "\nfinal class Queue "},
		"a final method":           {"Queue.php", "public function dispatch(", "final public function dispatch("},
		"a changed return type":    {"Queue.php", "\t): int {", "\t): int|string {"},
		"a new parameter":          {"Queue.php", "int $cost_units = 1,", "int $cost_units = 1, array &$report = [],"},
		"a renamed job property":   {"PendingJob.php", "rate_limit_config", "throttle"},
		"a renamed limit property": {"RateLimiter.php", "limits", "rules"},
	} {
		t.Run(name, func(t *testing.T) {
			env := afresh(t, site)
			env.MustRun("companion", "install")
			path := filepath.Join(plugin, "src", c.file)
			original, err := os.ReadFile(filepath.Join(shared, "src", c.file))
			require.NoError(t, err)
			require.Contains(t, string(original), c.old)
			require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(original), c.old, c.edited)), 0o600))
			defer func() { require.NoError(t, os.WriteFile(path, original, 0o600)) }()

			assert.Equal(t, "a page", request(env, dispatchLimited+`echo 'a page';`))
			assert.Equal(t, 1, env.Count("pending"))
			assert.Equal(t, []string{"mail: 2 in 3600s from dispatch"}, rules(env.WithoutPHP()), "one of its two ways still works")
			assert.Contains(t, env.MustRun("companion", "remove"), "Removed the companion")
		})
	}
}
