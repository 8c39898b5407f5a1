package rig

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

//go:embed php/*.php
var phpFiles embed.FS

// layOutFiles copies core's top-level files, since ABSPATH follows from where wp-load.php really is,
// and links the rest.
func (s *Site) layOutFiles(opts SiteOptions) error {
	core := wordPressCore
	if opts.hasCurrentCore() {
		core = cachePath(partWordPress)
	}
	if _, err := os.Stat(filepath.Join(core, "wp-load.php")); err != nil {
		return fmt.Errorf("find WordPress: %w; run scripts/deps run", err)
	}
	if err := os.CopyFS(s.root, phpFiles); err != nil {
		return err
	}
	for _, dir := range []string{"plugins", "mu-plugins", "themes"} {
		if err := os.MkdirAll(filepath.Join(s.Dir, "wp-content", dir), 0o755); err != nil {
			return err
		}
	}

	entries, err := os.ReadDir(core)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		source := filepath.Join(core, entry.Name())
		switch name := entry.Name(); {
		case name == "wp-includes" || name == "wp-admin":
			err = os.Symlink(source, filepath.Join(s.Dir, name))
		case filepath.Ext(name) == ".php" && name != "wp-config.php":
			err = copyFile(source, s.Dir)
		}
		if err != nil {
			return err
		}
	}

	if err := copyFile(s.phpFile("stay-offline.php"), s.mustUseDir()); err != nil {
		return err
	}
	for _, part := range opts.pluginParts() {
		if err := s.linkPlugin(cachePath(part), part); err != nil {
			return err
		}
	}
	if opts.Plugin == PluginAbsent {
		return nil
	}
	dir, _ := PluginDir()
	return s.linkPlugin(dir, "queuety")
}

// addRedisDropIn also links the drop-in's plugin, inactive, since that is where it finds Predis.
func (s *Site) addRedisDropIn() error {
	dir := cachePath(partRedisCache)
	if err := s.linkPlugin(dir, "redis-cache"); err != nil {
		return err
	}
	return copyFile(filepath.Join(dir, "includes", "object-cache.php"), filepath.Join(s.Dir, "wp-content"))
}

func (s *Site) linkPlugin(dir, name string) error {
	return os.Symlink(dir, filepath.Join(s.Dir, "wp-content", "plugins", name))
}

func (s *Site) mustUseDir() string {
	return filepath.Join(s.Dir, "wp-content", "mu-plugins")
}

func (s *Site) phpFile(name string) string {
	return filepath.Join(s.root, "php", name)
}

// copyFile makes the copy old enough for OPcache to keep, as the files of a real site are.
func copyFile(file, intoDir string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	path, written := filepath.Join(intoDir, filepath.Base(file)), time.Now().Add(-time.Hour)
	return errors.Join(os.WriteFile(path, content, 0o644), os.Chtimes(path, written, written))
}
