// Package commands_test drives the built binary's commands where they need a process, a site or a worker beside them.
// Those that only read or change rows are tested in the package app.
package commands_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

const (
	phpHandler = `Plain\Act`
	day        = 24 * time.Hour
)

func TestMain(m *testing.M) { harness.Main(m) }

// editConfig replaces what the pattern matches in wp-config.php, until the test ends.
func editConfig(env *harness.Env, pattern, code string) {
	env.T.Helper()
	path := filepath.Join(env.Site.Dir, "wp-config.php")
	original, err := os.ReadFile(path)
	require.NoError(env.T, err)
	require.Regexp(env.T, pattern, string(original))
	harness.WriteFile(env.T, path, regexp.MustCompile(pattern).ReplaceAllLiteralString(string(original), code))
	env.T.Cleanup(func() { harness.WriteFile(env.T, path, string(original)) })
}

func redefine(env *harness.Env, constant, value string) {
	env.T.Helper()
	editConfig(env, `define\('`+constant+`', .*`, "define('"+constant+"', '"+value+"');")
}

type columns = harness.Columns

// on runs a command that must succeed on a job.
func on(env *harness.Env, command string, id int64) string {
	env.T.Helper()
	return env.MustRun(command, fmt.Sprint(id))
}
