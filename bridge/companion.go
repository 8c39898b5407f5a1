package bridge

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/queuety-worker/queuety-worker/internal/site"
)

//go:embed companion/hooks.php
var companionHooks []byte

const (
	companionFile = "queuety-worker-companion.php"
	// companionMark is in that of every release.
	companionMark   = "Plugin Name: queuety-worker companion"
	companionHeader = `<?php

/**
 * ` + companionMark + `
 * Description: Stores the rate limits given at dispatch. queuety-worker writes this file, until its "companion remove".
 */

` + strictTypes
)

// companion has a namespace of its own, since the bridge's processes load it beside their own copy of its class.
func companion() []byte {
	class, _ := phpFiles.ReadFile("php/DispatchLimits.php") // embedded files can be read
	class = bytes.Replace(class, []byte("namespace QueuetyWorker;"), []byte("namespace QueuetyWorkerCompanion;"), 1)
	return slices.Concat([]byte(companionHeader), body(class), body(companionHooks))
}

// Companion is what a site has in the companion's place.
type Companion int

// What it can have.
const (
	NoCompanion Companion = iota
	CurrentCompanion
	// OutdatedCompanion is another release's, or has been edited.
	OutdatedCompanion
	// ForeignFile is anything else, and is left alone. So is a link, unless it leads to the current companion.
	ForeignFile
)

// CompanionPath is that of the must-use plugin.
func CompanionPath(info site.Info) string {
	return filepath.Join(info.MustUseDir, companionFile)
}

// FindCompanion changes nothing.
func FindCompanion(info site.Info) Companion {
	entry, err := os.Lstat(CompanionPath(info))
	if err != nil {
		return NoCompanion // if the folder cannot be read, a write says so
	}
	switch installed, _ := os.ReadFile(CompanionPath(info)); {
	case bytes.Equal(installed, companion()):
		return CurrentCompanion
	case entry.Mode().IsRegular() && bytes.Contains(installed, []byte(companionMark)):
		return OutdatedCompanion
	}
	return ForeignFile
}

// InstallCompanion writes the must-use plugin. Several processes may do so at once.
func InstallCompanion(info site.Info) (err error) {
	switch FindCompanion(info) {
	case CurrentCompanion:
	case ForeignFile:
		err = errors.New("a file or a link of that name is in the way")
	default:
		if err = makeFolder(info.MustUseDir); err == nil {
			err = writeWhole(CompanionPath(info), companion())
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", CompanionPath(info), err)
	}
	return nil
}

// InstallCompanion does not take its own write for a deploy.
func (p *Pool) InstallCompanion(info site.Info) error {
	return p.code.Overlook(CompanionPath(info), func() error { return InstallCompanion(info) })
}

// RemoveCompanion deletes any release's, and reports whether there was one.
func RemoveCompanion(info site.Info) (bool, error) {
	if found := FindCompanion(info); found == NoCompanion || found == ForeignFile {
		return false, nil
	}
	return true, os.Remove(CompanionPath(info))
}

func makeFolder(path string) error {
	if err := os.Mkdir(path, 0o755); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	folder, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	made, err := folder.Stat()
	if err != nil {
		return err
	}
	return shareWithWebServer(folder, made.Mode()&fs.ModeSetgid|0o755)
}

// writeWhole makes a file appear whole or not at all, also after a crash, because a page that loaded half of it would break.
func writeWhole(path string, content []byte) error {
	partial, err := os.CreateTemp(filepath.Dir(path), ".queuety-worker-*.partial")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err // its random name says nothing
	} else if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = partial.Write(content)
	if err = cmp.Or(err, shareWithWebServer(partial, 0o644), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

// shareWithWebServer gives a new file that mode whatever our umask, and the owner of its folder if we may.
func shareWithWebServer(file *os.File, mode fs.FileMode) error {
	var folder syscall.Stat_t
	if syscall.Stat(filepath.Dir(file.Name()), &folder) == nil {
		_ = file.Chown(int(folder.Uid), int(folder.Gid)) // only root may, and all can read it anyway
	}
	return file.Chmod(mode)
}
