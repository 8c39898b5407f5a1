package watch

import (
	"syscall"
	"time"
)

// stamp differs after any change to a file, and is zero for one that is missing.
type stamp struct {
	inode uint64
	size  int64
	// changed is the time of the inode's last change, which rsync and touch cannot set back as they can modified.
	changed, modified int64
}

func stampOf(path string) stamp {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return stamp{}
	}
	changed, modified := times(&stat)
	return stamp{inode: stat.Ino, size: stat.Size, changed: changed, modified: modified}
}

// isSince is false for a time in the future, which only shows that a file server's clock is ahead.
func (s stamp) isSince(since time.Time) bool {
	return s.changed >= since.UnixNano() && s.changed <= time.Now().UnixNano()
}
