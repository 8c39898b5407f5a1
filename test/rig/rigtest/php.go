package rigtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

// opcacheSettings keep compiled PHP in files, which more than halves the time that WordPress takes to boot.
// The optimizer stays off as it is on a command line.
const opcacheSettings = `opcache.enable_cli = 1
opcache.file_cache = "%s"
opcache.file_cache_only = 1
opcache.file_cache_consistency_checks = 0
opcache.optimization_level = 0
`

// phpWrapper lets the parent of a worker's forks, which turns those files off, fill its OPcache from them too.
const phpWrapper = `#!/bin/sh
for argument; do
	shift
	[ "$argument" != opcache.file_cache= ] || argument='opcache.file_cache=%s'
	set -- "$@" "$argument"
done
exec '%s' "$@"
`

// unusedExtension matches the settings of extensions that take long to load, and that no test needs.
var unusedExtension = regexp.MustCompile(`\b(calendar|exif|ffi|fileinfo|ftp|gd|gettext|imagick|intl|readline|shmop|sysv\w+|xmlreader|xmlwriter|xsl)\.ini$`)

// speedUpPHP applies to every PHP that this process and its children start from now on.
func speedUpPHP(cache rig.Cache) error {
	php, err := exec.LookPath("php")
	if err != nil {
		return nil //nolint:nilerr // a test that needs PHP will say so
	}
	compiled, err := cache.Once("opcache", func(dir string) error { return createFileCache(dir, php) })
	if err != nil {
		return err
	}
	dir, err := cache.Once("php", func(dir string) error {
		settings, err := usedSettings(php)
		if err != nil {
			return err
		}
		return errors.Join(os.Mkdir(dir, 0o755),
			os.WriteFile(filepath.Join(dir, "tests.ini"), fmt.Appendf(settings, opcacheSettings, compiled), 0o600),
			os.WriteFile(filepath.Join(dir, "php"), fmt.Appendf(nil, phpWrapper, compiled, php), 0o700))
	})
	if err != nil {
		return err
	}
	return errors.Join(os.Setenv("PHP_INI_SCAN_DIR", dir), os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH")))
}

// createFileCache makes one that takes only code which never changes, such as WordPress and the plugins.
// What a test writes is under the temporary folder, and meets OPcache as it would on a real site.
func createFileCache(dir, php string) error {
	temporary, err := filepath.EvalSymlinks(os.TempDir())
	if err != nil {
		return err
	}
	script := filepath.Join(dir, "empty.php")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(script, nil, 0o600)); err != nil {
		return err
	}
	// The cache mirrors each script's path, below a folder that is named for the build of PHP.
	cmd := exec.CommandContext(context.Background(), php, "-d", "opcache.enable_cli=1", "-d", "opcache.file_update_protection=0", "-d", "opcache.file_cache="+dir, script)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("run PHP: %w\n%s", err, output)
	}
	builds, err := os.ReadDir(dir)
	for _, build := range builds {
		if mirror := filepath.Join(dir, build.Name(), temporary); build.IsDir() {
			// A file in the place of the folder keeps OPcache from writing below it.
			err = errors.Join(err, os.RemoveAll(mirror), os.MkdirAll(filepath.Dir(mirror), 0o700), os.WriteFile(mirror, nil, 0o600))
		}
	}
	return err
}

func usedSettings(php string) (settings []byte, err error) {
	scanned, err := exec.CommandContext(context.Background(), php, "-r", "echo php_ini_scanned_files();").Output()
	if err != nil {
		return nil, fmt.Errorf("list PHP's settings: %w", err)
	}
	for file := range strings.SplitSeq(string(scanned), ",") {
		if file = strings.TrimSpace(file); file != "" && !unusedExtension.MatchString(file) {
			content, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			settings = fmt.Appendln(settings, string(content))
		}
	}
	return settings, nil
}
