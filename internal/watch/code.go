// Package watch tells what OPcache cannot: that a file has changed and kept its time, and that a deploy is being copied.
// It looks only when it is asked, at the files that PHP has loaded and the folders of the plugins and themes.
package watch

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// restless is how often a file may change before it is taken for one that the site itself keeps writing.
const restless = 10

// dataFolders are those below the site's root that it writes to, and no deploy does.
var dataFolders = []string{"cache", "logs", "tmp", "uploads"}

// Code is the code of a site or a network. It starts no goroutine.
type Code struct {
	root    string
	created time.Time

	mu    sync.Mutex
	files map[string]*file
	// packages are the folders of core, the must-use plugins, and each active plugin and theme.
	packages map[string]bool
	// cachedSince is the start of the OPcache.
	cachedSince time.Time
	last        Look
	walkedAt    time.Time
}

type file struct {
	stamp
	changes int
	isYoung bool
}

// Look is what was known at a time.
type Look struct {
	At time.Time
	// Deployed is when code was last written, as far as has been seen.
	Deployed time.Time
	// Uncached counts the files of code that are too young for OPcache to keep, and Modified is the time of the youngest.
	Uncached int
	Modified time.Time
	// Stale names a file of which OPcache may hold an old version, and take it for the new.
	Stale string
}

// New returns the code of the site at root, before its first boot.
func New(root string) *Code {
	c := &Code{root: root, created: time.Now(), packages: map[string]bool{}}
	c.Reset()
	return c
}

// Reset forgets the files, as a new OPcache has.
func (c *Code) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.files
	c.files, c.cachedSince, c.last.Stale, c.last.Uncached = map[string]*file{c.root: {stamp: stampOf(c.root)}}, time.Now(), "", 0
	for path, f := range known {
		if f.changes >= restless && f.stamp != (stamp{}) {
			c.files[path] = f
		}
	}
	maps.DeleteFunc(c.packages, func(path string, _ bool) bool { return stampOf(path) == stamp{} })
}

// Add takes the files that a process has included, and the packages of its boot, which began at that time.
func (c *Code) Add(files, packages []string, began time.Time) {
	if len(files)+len(packages) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, path := range packages {
		c.packages[path] = true
	}
	for _, path := range slices.Concat(files, packages) {
		if f := c.add(path); f != nil && !c.packages[path] && f.isSince(began) {
			c.noteStale(path, f)
		}
	}
}

// add returns nil for a file that is known.
func (c *Code) add(path string) *file {
	if c.files[path] != nil {
		return nil
	}
	f := &file{stamp: stampOf(path)}
	c.noteYoung(path, f)
	if c.files[path] = f; f.isSince(c.created) {
		c.noteWrite(path, f, c.created)
	}
	return f
}

// Overlook has the worker write a file that does nothing in its own processes, so that neither it nor its folder shows a deploy.
func (c *Code) Overlook(path string, write func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	folder := filepath.Dir(path)
	before := stampOf(folder)
	err := write()
	if known := c.files[folder]; known == nil {
		c.files[folder] = &file{stamp: stampOf(folder)}
	} else if known.stamp == before { // or a deploy has changed it too
		known.stamp = stampOf(folder)
	}
	if included, missing := filepath.EvalSymlinks(path); missing == nil {
		for _, name := range []string{path, included} {
			c.files[name] = &file{stamp: stampOf(name), changes: restless, isYoung: true}
		}
	}
	return err
}

// Look looks at the files, unless a look that began after since has.
func (c *Code) Look(since time.Time) Look {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last.At.After(since) {
		return c.last
	}
	before := c.last.At
	c.last.At = time.Now()
	for path, f := range c.files {
		if now := stampOf(path); now != f.stamp {
			f.stamp = now
			f.changes++
			c.noteWrite(path, f, before)
			c.noteStale(path, f)
			c.noteYoung(path, f)
		}
	}
	return c.last
}

// noteWrite takes the time of a change that it has seen happen for now, if the file server's clock cannot be right.
func (c *Code) noteWrite(path string, f *file, after time.Time) {
	at := time.Now()
	if f.isSince(after) {
		at = time.Unix(0, f.changed)
	}
	if f.changes < restless && at.After(c.last.Deployed) && !c.isData(path) {
		c.last.Deployed = at
	}
}

func (c *Code) noteYoung(path string, f *file) {
	at := time.Unix(0, f.modified)
	if f.isYoung || at.Add(Settle).Before(c.cachedSince) || time.Until(at) > 0 || !strings.HasSuffix(path, ".php") || c.isData(path) {
		return
	}
	f.isYoung = true
	if c.last.Uncached++; at.After(c.last.Modified) {
		c.last.Modified = at
	}
}

// noteStale goes by this: OPcache keeps no file whose time is after its own start, and knows a change by nothing but that time.
func (c *Code) noteStale(path string, f *file) {
	if f.stamp != (stamp{}) && f.modified < c.cachedSince.UnixNano() {
		c.last.Stale = path
	}
}

func (c *Code) isData(path string) bool {
	root, _ := filepath.EvalSymlinks(c.root) // a site that has gone has no data
	below, isBelow := strings.CutPrefix(path, root+"/")
	return isBelow && slices.ContainsFunc(strings.Split(below, "/"), isNoCode)
}

// stamp differs after any change to a file, and is zero for one that is missing.
type stamp struct {
	inode uint64
	size  int64
	// changed is the time of the inode's last change, which rsync and touch cannot set back as they can modified.
	changed, modified int64
}

func stampOf(path string) stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return stamp{}
	}
	return stamp{inode: stat.Ino, size: stat.Size, changed: stat.Ctim.Nano(), modified: stat.Mtim.Nano()}
}

// isSince is false for a time in the future, which only shows that a file server's clock is ahead.
func (s stamp) isSince(since time.Time) bool {
	return s.changed >= since.UnixNano() && s.changed <= time.Now().UnixNano()
}
