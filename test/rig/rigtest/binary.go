package rigtest

import (
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Binary builds a main package and returns the program's path. Each package is built once for a test run,
// with the race detector if the test has it.
func Binary(t testing.TB, importPath string) string {
	t.Helper()
	requireMain(t)
	dir, err := shared.cache.Once(strings.ReplaceAll(importPath, "/", "-"), func(dir string) error {
		// Without debugging information the link takes half as long. Stack traces do not need it.
		cmd := exec.CommandContext(t.Context(), "go", "build", "-race="+strconv.FormatBool(raceEnabled), "-ldflags=-s -w",
			"-o", filepath.Join(dir, path.Base(importPath)), importPath)
		cmd.Dir = moduleRoot
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", importPath, err, output)
		}
		return nil
	})
	require.NoError(t, err)
	return filepath.Join(dir, path.Base(importPath))
}
