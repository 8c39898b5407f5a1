package rig

import (
	"cmp"
	"os"
	"path/filepath"
)

// wordPressCore is where Debian's package puts WordPress.
const wordPressCore = "/usr/share/wordpress"

// PluginDir returns where the Queuety plugin is expected, and whether a copy that can load is there.
// The place is $QUEUETY_PLUGIN_DIR, by default ~/.cache/queuety-worker/plugin.
func PluginDir() (dir string, ok bool) {
	dir = cmp.Or(os.Getenv("QUEUETY_PLUGIN_DIR"), cachePath("plugin"))
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	for _, file := range []string{"queuety.php", "vendor/autoload.php"} {
		if _, err := os.Stat(filepath.Join(dir, file)); err != nil {
			return dir, false
		}
	}
	return dir, true
}

// cachePath names a place in the folder that scripts/deps installs into.
func cachePath(elements ...string) string {
	return filepath.Join(os.Getenv("HOME"), ".cache", "queuety-worker", filepath.Join(elements...))
}
