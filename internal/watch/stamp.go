package watch

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// stamp differs after any change to a file, and is zero for one that is missing.
// The time is that of the inode's last change, which rsync and touch cannot set back.
type stamp struct {
	inode   uint64
	size    int64
	changed int64
}

func stampOf(path string) stamp {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return stamp{}
	}
	return stamp{inode: stat.Ino, size: stat.Size, changed: changeTime(&stat)}
}

// isSince is false for a time in the future, which only shows that a file server's clock is ahead.
func (s stamp) isSince(since time.Time) bool {
	return s.changed >= since.UnixNano() && s.changed <= time.Now().UnixNano()
}

// unrestSince tells a file that may still be arriving from one that has been written anew.
func (s stamp) unrestSince(before stamp) int {
	if s.inode == before.inode && s.size > before.size {
		return copyUnrest
	}
	return rewriteUnrest
}

// resolve returns where a path leads, or nothing.
func resolve(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return target
}

// listing is the paths in a folder that a glob for code could find.
type listing struct {
	php, folders, links []string
}

func list(dir string) (found listing) {
	entries, _ := os.ReadDir(dir) // a missing folder is empty
	for _, entry := range entries {
		path, isLink := filepath.Join(dir, entry.Name()), entry.Type()&fs.ModeSymlink != 0
		switch {
		case strings.HasPrefix(entry.Name(), "."):
			continue
		case isPHP(path):
			found.php = append(found.php, path)
		case entry.IsDir() || (isLink && isFolder(path)):
			found.folders = append(found.folders, path)
		default:
			continue
		}
		if isLink {
			found.links = append(found.links, path)
		}
	}
	return found
}

func isPHP(path string) bool {
	return strings.HasSuffix(path, ".php")
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
