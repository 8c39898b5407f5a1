package rigtest

import (
	"os"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

// openCache returns the cache that scripts/test has made for all packages, or else one for this package alone.
func openCache() (cache rig.Cache, remove func() error, err error) {
	if dir := os.Getenv("QUEUETY_TEST_CACHE"); dir != "" {
		return rig.Cache(dir), func() error { return nil }, nil
	}
	dir, err := os.MkdirTemp("", "queuety-cache-")
	if err != nil {
		return "", nil, err
	}
	// A test may run its own binary again and kill it, which would leave a second cache behind.
	return rig.Cache(dir), func() error { return os.RemoveAll(dir) }, os.Setenv("QUEUETY_TEST_CACHE", dir)
}
