package rigtest

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

// opcacheSettings keep compiled PHP in files, which more than halves the time that WordPress takes to boot.
// PHP still notices every change to a file, and the optimizer stays off as it is on a command line.
const opcacheSettings = `opcache.enable_cli = 1
opcache.file_cache = "%s"
opcache.file_cache_only = 1
opcache.file_cache_consistency_checks = 0
opcache.optimization_level = 0
`

// openCache returns the cache that scripts/test has made for all packages, or else one for this package alone.
func openCache() (cache rig.Cache, remove func() error, err error) {
	if dir := os.Getenv("QUEUETY_TEST_CACHE"); dir != "" {
		return rig.Cache(dir), func() error { return nil }, nil
	}
	dir, err := os.MkdirTemp("", "queuety-cache-")
	return rig.Cache(dir), func() error { return os.RemoveAll(dir) }, err
}

// cacheCompiledPHP applies to every PHP that this process and its children start from now on.
func cacheCompiledPHP(cache rig.Cache) error {
	compiled, err := cache.Once("opcache", func(dir string) error { return os.Mkdir(dir, 0o700) })
	if err != nil {
		return err
	}
	settings, err := cache.Once("php-settings", func(dir string) error {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "opcache.ini"), fmt.Appendf(nil, opcacheSettings, compiled), 0o600)
	})
	if err != nil {
		return err
	}
	// An empty entry stands for PHP's own folder of settings.
	return os.Setenv("PHP_INI_SCAN_DIR", os.Getenv("PHP_INI_SCAN_DIR")+":"+settings)
}
