package rigtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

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
	if err != nil {
		return "", nil, err
	}
	// A test may run its own binary again and kill it, which would leave a second cache behind.
	return rig.Cache(dir), func() error { return os.RemoveAll(dir) }, os.Setenv("QUEUETY_TEST_CACHE", dir)
}

// unusedExtension matches the settings of extensions that take long to load, and that no test needs.
var unusedExtension = regexp.MustCompile(`\b(exif|gd|imagick|intl|readline|xsl)\.ini$`)

// speedUpPHP applies to every PHP that this process and its children start from now on.
func speedUpPHP(cache rig.Cache) error {
	compiled, err := cache.Once("opcache", func(dir string) error { return os.Mkdir(dir, 0o700) })
	if err != nil {
		return err
	}
	settings, err := cache.Once("php-settings", func(dir string) error {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		// Without PHP there is nothing to list, and a test that needs it will say so.
		scanned, _ := exec.CommandContext(context.Background(), "php", "-r", "echo php_ini_scanned_files();").Output()
		var settings []byte
		for file := range strings.SplitSeq(string(scanned), ",") {
			if file = strings.TrimSpace(file); file != "" && !unusedExtension.MatchString(file) {
				content, err := os.ReadFile(file)
				if err != nil {
					return err
				}
				settings = fmt.Appendln(settings, string(content))
			}
		}
		return os.WriteFile(filepath.Join(dir, "tests.ini"), fmt.Appendf(settings, opcacheSettings, compiled), 0o600)
	})
	if err != nil {
		return err
	}
	return os.Setenv("PHP_INI_SCAN_DIR", settings)
}
