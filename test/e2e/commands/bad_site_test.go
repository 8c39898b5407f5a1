package commands_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestWrongPathOrPHPIsRefused(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	env.Add(phpHandler, `{}`)
	absent := filepath.Join(env.Dir, "absent")

	for name, c := range map[string]struct {
		flag string
		want []string
	}{
		"no such folder":    {"--path=" + absent, []string{absent, "wp-load.php"}},
		"not a site":        {"--path=" + env.Dir, []string{env.Dir, "not a WordPress site", "wp-load.php"}},
		"a file":            {"--path=" + filepath.Join(env.Site.Dir, "wp-config.php"), []string{"folder that holds wp-load.php"}},
		"no site above":     {"--path=", []string{"no WordPress site", "--path", "--dsn"}},
		"no such PHP":       {"--php=" + absent, []string{absent, "php-cli", "--php"}},
		"not PHP":           {"--php=" + harness.WriteFile(t, filepath.Join(env.Dir, "other"), "#!/bin/sh\necho usage\n"), []string{"usage", "PHP CLI"}},
		"no mysqli":         {harness.PHPFlag(t, "-n"), []string{"mysqli", "php-mysql"}},
		"not an address":    {"--url=http://", []string{"--url", "example.com/blog"}},
		"prefix of no site": {"--table-prefix=other_", []string{"other_queuety_jobs", "prefix", "schema install"}},
	} {
		t.Run(name, func(t *testing.T) { env.Within(t).AssertRefused([]string{"work", c.flag}, c.want...) })
	}
	t.Run("no PHP on the PATH", func(t *testing.T) {
		env.Within(t, "PATH="+env.Dir).AssertRefused(strings.Fields("work"), "cannot run PHP", "php-cli")
	})
}

func TestWrongConfigIsRefused(t *testing.T) {
	t.Parallel()
	// With WP_DEBUG, PHP prints the warnings and traces in which a password could stand.
	env := harness.WithSite(t, rig.SiteOptions{Config: "define('WP_DEBUG', true);"})
	env.Add(phpHandler, `{}`)
	closed := fmt.Sprint("127.0.0.1:", harness.ClosedPort(t))

	for name, c := range map[string]struct {
		constant, value string
		want            []string
	}{
		"password":      {"DB_PASSWORD", harness.WrongPassword, []string{"Access denied", "DB_PASSWORD"}},
		"database":      {"DB_NAME", "absent", []string{"absent", "DB_NAME"}},
		"closed port":   {"DB_HOST", closed, []string{closed, "refused", "DB_HOST"}},
		"closed socket": {"DB_HOST", "localhost:" + filepath.Join(env.Dir, "socket"), []string{env.Dir, "DB_HOST"}},
	} {
		t.Run(name, func(t *testing.T) {
			view := env.Within(t)
			redefine(view, c.constant, c.value)
			view.AssertRefused(strings.Fields("work"), c.want...)
		})
	}
	t.Run("password, behind a db-error.php that exits", func(t *testing.T) {
		view := env.Within(t)
		redefine(view, "DB_PASSWORD", harness.WrongPassword)
		harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content", "db-error.php"), "<h1>Back soon</h1>")
		view.AssertRefused(strings.Fields("work"), "Access denied", "DB_PASSWORD")
	})
	t.Run("a db.php that fails before it connects", func(t *testing.T) {
		dropIn := harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content", "db.php"), "<?php wp_die('Unknown collation');")
		defer os.Remove(dropIn)
		env.Within(t).AssertRefused(strings.Fields("work"), "Unknown collation")
	})
	t.Run("WordPress is not installed", func(t *testing.T) {
		view := env.Within(t)
		editConfig(view, `\$table_prefix = .*`, `$table_prefix = 'other_';`)
		view.AssertRefused(strings.Fields("work"), "not installed", "$table_prefix")
	})
	t.Run("no wp-config.php", func(t *testing.T) {
		require.NoError(t, os.Remove(filepath.Join(env.Site.Dir, "wp-config.php")))
		env.Within(t).AssertRefused(strings.Fields("work"), "wp-config.php")
	})
}

func TestSiteThatFailsToBootIsRefused(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	env.Add(phpHandler, `{}`)

	for code, want := range map[string][]string{
		`function (`:                             {"broken.php"},
		`absent_function();`:                     {"absent_function", "broken.php"},
		`function wp_die() {}`:                   {"wp_die", "broken.php"},
		`throw new Exception(DB_PASSWORD);`:      {"[password]", "broken.php"},
		`wp_die('<p>Licence expired</p>');`:      {"Licence expired"},
		`exit('Closed for ' . DB_PASSWORD);`:     {"Closed for [password]"},
		`echo str_repeat("<p>\n", 9999); exit;`:  {"exit"},
		`throw new Error(str_repeat('x', 1e5));`: {"xxx", "broken.php"},

		`add_action('init', fn () => wp_redirect('https://example.test/login'));`: {"redirects to https://example.test/login", "--url"},
	} {
		t.Run(code, func(t *testing.T) {
			harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content", "mu-plugins", "broken.php"), "<?php "+code)
			env.Within(t).AssertRefused(strings.Fields("work"), append(want, "failed to boot")...)
		})
	}
}

func TestInactivePluginIsRefusedOrWaitedFor(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{Plugin: rig.PluginInactive})
	id := env.Add(phpHandler, `{}`)

	for _, line := range []string{"flush", "work --once", "dispatch go"} {
		env.AssertRefused(strings.Fields(line), "not active", "wp plugin activate queuety")
	}

	worker := env.Work()
	env.WaitForStatus(env.Add("go", `{}`), "completed")
	assert.Contains(t, worker.Stop().Stderr, "wp plugin activate queuety")
	assert.Equal(t, "pending", env.Job(id).Status)
	assert.Zero(t, env.Job(id).Attempts)
}
