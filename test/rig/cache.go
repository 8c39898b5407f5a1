package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Cache is a folder that keeps what is slow to make, for all processes that are given it.
// Nothing in it is ever refreshed, so it must not outlast a test run.
type Cache string

// Once returns the path of an entry. If there is none yet, create makes it, as a file or a folder, at the path
// that it is given. Others who want the same entry wait meanwhile.
func (c Cache) Once(name string, create func(path string) error) (string, error) {
	path := filepath.Join(string(c), name)
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", path, err)
	}
	// Closing alone would leave the lock with any child that is between fork and exec.
	defer syscall.Flock(int(lock.Fd()), syscall.LOCK_UN) //nolint:errcheck // closing is the fallback

	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	draft := path + ".draft"
	if err := os.RemoveAll(draft); err != nil {
		return "", err
	}
	if err := create(draft); err != nil {
		return "", err
	}
	return path, os.Rename(draft, path)
}
