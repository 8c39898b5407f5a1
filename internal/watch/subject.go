package watch

import (
	"path/filepath"
	"slices"
	"time"
)

type kind int

const (
	// bootFile was included by a boot, and lazyFile by a job.
	bootFile kind = iota
	lazyFile
	// folder changes when it gains or loses a PHP file, and packageFolder also when it does a folder.
	folder
	packageFolder
	// link changes when it leads elsewhere, through whichever link on the way.
	link
)

// subject is something that is watched.
type subject struct {
	path string
	kind kind
}

// state is how a subject was last seen.
type state struct {
	stamp   stamp
	entries listing
	target  string
	isData  bool
}

func (s subject) isFolder() bool {
	return s.kind == folder || s.kind == packageFolder
}

// dir is the folder that the subject is, or is in.
func (s subject) dir() string {
	if s.isFolder() {
		return s.path
	}
	return filepath.Dir(s.path)
}

// refresh brings a state up to date, and returns the unrest of the change, or zero. For a folder it names an entry that came or went.
func (s subject) refresh(seen *state) (unrest int, what string) {
	before := *seen
	if s.kind == link {
		if seen.target = resolve(s.path); seen.target != before.target {
			return copyUnrest, s.path
		}
		return 0, ""
	}
	seen.stamp = stampOf(s.path)
	// File times are coarse, so a folder that has only just changed may change again with the same stamp.
	if s.isFolder() && seen.stamp.isSince(time.Now().Add(-Interval/10)) {
		seen.stamp.changed = -1
	} else if seen.stamp == before.stamp {
		return 0, ""
	}
	if !s.isFolder() {
		return seen.stamp.unrestSince(before.stamp), s.path
	}
	seen.entries = list(s.path)
	if what = difference(before.entries.php, seen.entries.php); what == "" && s.kind == packageFolder {
		what = difference(before.entries.folders, seen.entries.folders)
	}
	if what == "" {
		return 0, ""
	}
	return copyUnrest, what
}

// writtenSince returns the path of a file that is or is in the subject, and that has been written since then.
func (s subject) writtenSince(seen *state, since time.Time) string {
	switch {
	case s.kind == link || !stampOf(s.path).isSince(since):
		return ""
	case !s.isFolder():
		return s.path
	}
	for _, path := range seen.entries.php {
		if stampOf(path).isSince(since) {
			return path
		}
	}
	return ""
}

// difference returns an element that only one of two sorted lists has.
func difference(a, b []string) string {
	for _, pair := range [][2][]string{{b, a}, {a, b}} {
		for _, element := range pair[0] {
			if _, found := slices.BinarySearch(pair[1], element); !found {
				return element
			}
		}
	}
	return ""
}
