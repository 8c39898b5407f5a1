//go:build linux

// Package packaging_test builds the Debian package for this machine, and tries its files without installing them.
package packaging_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

var repository = filepath.Dir(rigtest.Fixture(""))

func command(t *testing.T, vars []string, name string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		fmt.Fprintf(os.Stderr, "NOTICE: %s is skipped, because %s is not installed\n", t.Name(), name)
		t.SkipNow()
	}
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), vars...)
	return cmd
}

// output runs a command that must succeed, and returns all that it printed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	printed, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", cmd, printed)
	return strings.TrimSpace(string(printed))
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	return output(t, command(t, nil, name, args...))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}
