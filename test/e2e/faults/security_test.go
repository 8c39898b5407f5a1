package faults_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

// passwordEnd is the part of the password that no quoting would change.
func passwordEnd(env *harness.Env) string {
	return env.DB.Password[len(env.DB.Password)-20:]
}

func TestPasswordIsInNoOutput(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	id := env.Add(`Faults\Shout`, `{}`, lastAttempt)
	assertHidden := func(shows string, result harness.Result) {
		t.Helper()
		assert.Contains(t, result.Stderr, shows)
		assert.NotContains(t, result.Stdout+result.Stderr, passwordEnd(env))
	}

	assertHidden("the password is [password]", env.Run("flush"))
	assert.Equal(t, "the password is [password]", *env.Job(id).ErrorMessage)
	assertHidden("refused the login", env.Run("work", "--dsn=x"+env.DB.DSN))
	assertHidden("cannot use the database", env.Run("work", "--dsn="+env.DB.DSN+"x"))
	assertHidden("unexpected argument", env.Run("work", env.DB.DSN))
	writeFile(t, env.Site.Dir, "wp-content/mu-plugins/broken.php", "<?php throw new Exception('no login with ' . DB_PASSWORD);")
	assertHidden("no login with [password]", env.Run("work"))
}

func TestRootIsWarnedUnlessAllowed(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	warns := func(env *harness.Env, flags ...string) bool {
		result := with(env, "QUEUETY_WORKER_ALLOW_ROOT=").Run(append([]string{"flush"}, flags...)...)
		require.Zero(t, result.Code, result.Stderr)
		return strings.Contains(result.Stderr, "runs as root")
	}

	assert.Equal(t, os.Geteuid() == 0, warns(env))
	assert.False(t, warns(env, "--allow-root"))
	assert.False(t, warns(env.WithoutPHP()))
}

func TestTablePrefixIsQuoted(t *testing.T) {
	t.Parallel()
	env := with(goOnly(t), "QUEUETY_WORKER_TABLE_PREFIX=a`; b'-")

	env.MustRun("schema", "install")
	env.MustRun("limit", "set", "go", "5", "1m")
	env.MustRun("dispatch", "go")
	env.MustRun("flush")
	env.MustRun("recover")
	env.MustRun("status")

	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM `a``; b'-queuety_jobs` WHERE status = 'completed'"))
}

func TestJobTextForgesNoLogLineOrTerminalCode(t *testing.T) {
	t.Parallel()
	const text = "harmless\nforged\r\x1b[2J\a\u009b31m\u202e\u2028"
	env := withSite(t, rig.SiteOptions{})
	payload, err := json.Marshal(map[string]string{"text": text, "fail": text})
	require.NoError(t, err)
	for _, handler := range []string{"go", `Faults\Shout`, text} {
		env.Add(handler, string(payload), lastAttempt)
	}

	for _, result := range []harness.Result{env.WithoutPHP().Run("flush"), env.Run("flush")} {
		output := result.Stdout + result.Stderr
		assert.Contains(t, output, "forged")
		assert.NotRegexp(t, `(?m)^forged|[^\n\P{C}]|\x{2028}`, output)
	}
	assert.Equal(t, 3, env.Count("buried"))
}
