package rig

import (
	"cmp"
	"fmt"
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

// The parts that SiteOptions can ask for. docs/development.md lists all parts.
const (
	partWordPress   = "wordpress"
	partWooCommerce = "woocommerce"
	partRedisCache  = "redis-cache"
	partMemcached   = "wp-memcached"
)

// PartDir returns where the copy of a part of real sites, such as "woocommerce", is kept.
// The error says that it is absent.
func PartDir(name string) (string, error) {
	dir := cachePath(name)
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		return "", fmt.Errorf("no copy of %s in %s (see docs/development.md)", name, dir)
	}
	return dir, nil
}

// cachePath names a place in the folder that scripts/deps installs into.
func cachePath(elements ...string) string {
	return filepath.Join(os.Getenv("HOME"), ".cache", "queuety-worker", filepath.Join(elements...))
}
