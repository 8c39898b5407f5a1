package bridge

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/site"
)

//go:embed companion/hooks.php
var companionHooks []byte

const (
	companionFile   = "queuety-worker-companion.php"
	companionHeader = `<?php

/**
 * Plugin Name: queuety-worker companion
 * Description: Stores the rate limits given at dispatch, for queuety-worker. Written by its "companion install".
 */

` + strictTypes
)

// companion has a namespace of its own, since the bridge's processes load it beside their own copy of its class.
func companion() []byte {
	class, _ := phpFiles.ReadFile("php/DispatchLimits.php") // embedded files can be read
	class = bytes.Replace(class, []byte("namespace QueuetyWorker;"), []byte("namespace QueuetyWorkerCompanion;"), 1)
	return slices.Concat([]byte(companionHeader), body(class), body(companionHooks))
}

// InstallCompanion writes the must-use plugin and returns its path.
func InstallCompanion(info site.Info) (string, error) {
	path := filepath.Join(info.MustUseDir, companionFile)
	// The file appears whole or not at all, because a page that loaded half of it would break.
	partial := path + ".partial"
	err := os.MkdirAll(info.MustUseDir, 0o755)
	if err == nil {
		// The web server may be another user, whatever our umask.
		err = errors.Join(os.WriteFile(partial, companion(), 0o644), os.Chmod(partial, 0o644))
	}
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
		return "", fmt.Errorf("cannot write %s; run this as a user who may: %w", path, err)
	}
	return path, nil
}

// CompanionDiffers reports an installed companion that is not this release's.
func CompanionDiffers(info site.Info) bool {
	installed, err := os.ReadFile(filepath.Join(info.MustUseDir, companionFile))
	return err == nil && !bytes.Equal(installed, companion())
}

// HasCompanion reports whether any release's is installed.
func HasCompanion(info site.Info) bool {
	_, err := os.Stat(filepath.Join(info.MustUseDir, companionFile))
	return err == nil
}

// RemoveCompanion deletes the must-use plugin, and reports whether it was there.
func RemoveCompanion(info site.Info) (bool, error) {
	err := os.Remove(filepath.Join(info.MustUseDir, companionFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
