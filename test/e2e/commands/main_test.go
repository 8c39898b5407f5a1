// Package commands_test drives the built binary's command line: finding the site, flags, output and refusals.
package commands_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const phpHandler = `Plain\Act`

func TestMain(m *testing.M) { rigtest.Main(m) }

// within gives a subtest its own view of env, with more environment variables.
func within(t *testing.T, env *harness.Env, vars ...string) *harness.Env {
	t.Helper()
	view := *env
	view.T, view.Vars = t, slices.Concat(env.Vars, vars)
	return &view
}

// requireWorks has flush run a new job of the handler.
func requireWorks(env *harness.Env, handler string, flags ...string) {
	env.T.Helper()
	id := env.Add(handler, `{}`)
	env.MustRun(append([]string{"flush", "--workers=1"}, flags...)...)
	require.Equal(env.T, "completed", env.Job(id).Status)
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// editConfig replaces what the pattern matches in wp-config.php, until the test ends.
func editConfig(env *harness.Env, pattern, code string) {
	env.T.Helper()
	path := filepath.Join(env.Site.Dir, "wp-config.php")
	original, err := os.ReadFile(path)
	require.NoError(env.T, err)
	require.Regexp(env.T, pattern, string(original))
	writeFile(env.T, path, regexp.MustCompile(pattern).ReplaceAllLiteralString(string(original), code))
	env.T.Cleanup(func() { writeFile(env.T, path, string(original)) })
}

func redefine(env *harness.Env, constant, value string) {
	env.T.Helper()
	editConfig(env, `define\('`+constant+`', .*`, "define('"+constant+"', '"+value+"');")
}

// phpFlag returns a --php that stands for PHP with these options.
func phpFlag(t *testing.T, options ...string) string {
	t.Helper()
	return "--php=" + writeFile(t, filepath.Join(t.TempDir(), "php"), "#!/bin/sh\nexec php "+strings.Join(options, " ")+` "$@"`+"\n")
}

// closedPort is bound but never listened on, so it refuses connections and no other program can take it.
func closedPort(t *testing.T) int {
	t.Helper()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = unix.Close(socket) })
	require.NoError(t, unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := unix.Getsockname(socket)
	require.NoError(t, err)
	return address.(*unix.SockaddrInet4).Port
}

func column(env *harness.Env, query string) (values []string) {
	env.T.Helper()
	require.NoError(env.T, env.DB.SQL.SelectContext(env.T.Context(), &values, query))
	return values
}
