// Package care_test drives the commands that look after a site: purge, work --retain and doctor.
package care_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const day = 24 * time.Hour

func TestMain(m *testing.M) { rigtest.Main(m) }

// within gives a subtest its own view of env.
func within(t *testing.T, env *harness.Env) *harness.Env {
	view := *env
	view.T = t
	return &view
}

func ago(age time.Duration) time.Time {
	return time.Now().UTC().Add(-age).Truncate(time.Second)
}

func completed(age time.Duration) harness.Columns {
	return harness.Columns{"status": "completed", "completed_at": ago(age)}
}

// addLog writes a row whose job is gone.
func addLog(env *harness.Env, handler, event string, age time.Duration) int64 {
	env.T.Helper()
	return env.Exec("INSERT INTO wp_queuety_logs (job_id, handler, event, created_at) VALUES (999999, ?, ?, ?)", handler, event, ago(age))
}

// addHistory writes n completed jobs, with two log rows each.
func addHistory(env *harness.Env, n int, age time.Duration) {
	env.T.Helper()
	first := env.AddMany(n, "go", `{}`, completed(age))
	env.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, event, created_at) SELECT id, handler, event, completed_at
		FROM wp_queuety_jobs, (SELECT 'started' AS event UNION SELECT 'completed') events WHERE id >= ?`, first)
}

func ids(env *harness.Env, table string) (found []int64) {
	env.T.Helper()
	require.NoError(env.T, env.DB.SQL.SelectContext(env.T.Context(), &found, "SELECT id FROM wp_queuety_"+table+" ORDER BY id"))
	return found
}

// grantOnly holds for new connections. The test's own keeps what it had.
func grantOnly(env *harness.Env, privileges string) {
	db := env.DB
	db.Server.Root.MustExecContext(env.T.Context(), "REVOKE ALL ON "+db.Name+".* FROM ?@'%'", db.User)
	db.Server.Root.MustExecContext(env.T.Context(), "GRANT "+privileges+" ON "+db.Name+".* TO ?@'%'", db.User)
}

// writeFile makes a file that lasts until the test ends.
func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	t.Cleanup(func() { require.NoError(t, os.Remove(path)) })
	return path
}

func addMustUse(env *harness.Env, code string) {
	env.T.Helper()
	writeFile(env.T, filepath.Join(env.Site.Dir, "wp-content", "mu-plugins", "care.php"), "<?php "+code)
}

// phpFlag returns a --php that stands for PHP with these options.
func phpFlag(t *testing.T, options ...string) string {
	t.Helper()
	return "--php=" + writeFile(t, filepath.Join(t.TempDir(), "php"), "#!/bin/sh\nexec php "+strings.Join(options, " ")+` "$@"`+"\n")
}
