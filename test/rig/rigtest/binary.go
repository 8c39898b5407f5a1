package rigtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Binary builds a main package and returns the program's path. Each package is built once per test binary,
// with the race detector if the test has it.
func Binary(t testing.TB, importPath string) string {
	t.Helper()
	requireMain(t)
	binary, err := shared.binaries.build(t.Context(), importPath)
	require.NoError(t, err)
	return binary
}

type binaryCache struct {
	mu    sync.Mutex
	built map[string]string // import path to program, each in a folder of its own
}

func (c *binaryCache) build(ctx context.Context, importPath string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if binary, ok := c.built[importPath]; ok {
		return binary, nil
	}

	dir, err := os.MkdirTemp("", "queuety-bin-")
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, path.Base(importPath))
	cmd := exec.CommandContext(ctx, "go", "build", "-race="+strconv.FormatBool(raceEnabled), "-o", binary, importPath)
	cmd.Dir = moduleRoot
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", errors.Join(fmt.Errorf("build %s: %w\n%s", importPath, err, output), os.RemoveAll(dir))
	}

	if c.built == nil {
		c.built = map[string]string{}
	}
	c.built[importPath] = binary
	return binary, nil
}

func (c *binaryCache) remove() (err error) {
	for _, binary := range c.built {
		err = errors.Join(err, os.RemoveAll(filepath.Dir(binary)))
	}
	return err
}
