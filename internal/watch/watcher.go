// Package watch notices that a site's code has changed, and when the change is complete.
//
// It polls, which works on any file system. While all is quiet it looks only at what PHP has loaded and at the folders around that.
// During a deploy it looks at the whole of each plugin or theme that has changed, to see when the copy ends.
package watch

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/site"
)

// Watcher watches one site. It starts no goroutine.
type Watcher struct {
	path     string
	changing atomic.Bool

	// reports has a lock of its own, so that no job waits for a look.
	reportsMu sync.Mutex
	// reports are the files that jobs have included since the last look, each with the start of its process's boot.
	reports map[string]time.Time

	mu       sync.Mutex
	layout   layout
	subjects map[subject]*state
	changes  changes
	// options are digests of those that choose the code.
	options       map[string]string
	optionsTables site.OptionsTables
	// copies are the files of each package that the deploy under way has touched.
	copies map[string]map[string]stamp
	// writtenInBoot are the subjects that changed during the last boot.
	writtenInBoot        map[subject]bool
	lookedAt, reloadedAt time.Time
}

// New returns the watcher of the site at path, before its first boot.
func New(path string) *Watcher {
	return &Watcher{
		path: path, subjects: map[subject]*state{{path, link}: {target: resolve(path)}},
		changes: changes{histories: map[string]*history{}}, reports: map[string]time.Time{},
	}
}

// Changing reports that the last look found a deploy for which there has been no reload yet.
func (w *Watcher) Changing() bool {
	return w.changing.Load()
}

// Booted has the code of a boot watched, in place of the last one's.
func (w *Watcher) Booted(code site.Code, began time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if began.Before(w.reloadedAt) {
		return
	}
	if w.options == nil {
		w.options, w.optionsTables = code.Options, code.OptionsTables
	}
	known := w.subjects
	w.adopt(code)

	now, written := time.Now(), map[subject]bool{}
	for s, seen := range w.subjects {
		if known[s] != nil {
			w.check(s, seen, now)
		}
		what := s.writtenSince(seen, began)
		if what == "" {
			continue
		}
		written[s] = true
		switch {
		// What changes during one boot after another is written by the boot, and to reload for that would never end.
		case w.writtenInBoot[s] || (known[s] == nil && (w.writtenInBoot[subject{s.dir(), folder}] || w.writtenInBoot[subject{s.dir(), packageFolder}])):
			w.changes.forgive(keyOf(s, seen))
		case known[s] == nil && !seen.isData:
			w.changes.note(keyOf(s, seen), what, rewriteUnrest, now)
		}
	}
	w.writtenInBoot = written
	w.changing.Store(len(w.changes.underWay()) > 0)
}

// adopt makes the subjects those of the code. Those that were watched already keep their state.
func (w *Watcher) adopt(code site.Code) {
	w.layout = layout{root: resolve(w.path), content: resolve(code.Content)}
	known := w.subjects
	w.subjects = maps.Clone(known)
	maps.DeleteFunc(w.subjects, func(s subject, _ *state) bool { return s.kind != lazyFile })
	add := func(path string, kind kind) *state {
		s := subject{path, kind}
		if w.subjects[s] == nil {
			if w.subjects[s] = known[s]; known[s] == nil {
				w.watch(s)
			}
		}
		return w.subjects[s]
	}

	add(w.path, link)
	add(code.Content, link)
	dirs := map[string]bool{w.layout.content: true}
	for _, path := range code.Packages {
		if target := add(path, link).target; isFolder(target) {
			w.layout.packages, dirs[target] = append(w.layout.packages, target), true
		}
	}
	for _, path := range code.Files {
		add(path, bootFile)
		dirs[filepath.Dir(path)] = true
	}
	// A plugin may glob a folder that is still empty, or for the folders of its modules. So those above and just below count too.
	for _, dir := range slices.Collect(maps.Keys(dirs)) {
		for dir = filepath.Dir(dir); !dirs[dir] && w.layout.packageOf(dir) != ""; dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	for dir := range dirs {
		var entries listing
		if w.layout.packageOf(dir) == "" {
			entries = add(dir, folder).entries
		} else {
			entries = add(dir, packageFolder).entries
			for _, below := range entries.folders {
				if !w.layout.holdsData(below) {
					add(below, packageFolder)
				}
			}
		}
		for _, path := range entries.links {
			add(path, link)
		}
	}
}

func (w *Watcher) watch(s subject) *state {
	seen := &state{isData: s.kind != link && w.layout.holdsData(s.dir())}
	s.refresh(seen)
	w.subjects[s] = seen
	return seen
}

// keyOf is what a subject's changes are counted under. Generated files take ever new names, so theirs is the folder.
func keyOf(s subject, seen *state) string {
	if seen.isData || s.kind == lazyFile {
		return s.dir()
	}
	return s.path
}

// Loaded has files watched that a process included after its boot, which began at that time.
func (w *Watcher) Loaded(files []string, began time.Time) {
	if len(files) == 0 {
		return
	}
	w.reportsMu.Lock()
	defer w.reportsMu.Unlock()
	for _, path := range files {
		if began.After(w.reports[path]) {
			w.reports[path] = began
		}
	}
}

// Options takes digests of the options that choose the code, as they are now.
func (w *Watcher) Options(options map[string]string, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, some := range []map[string]string{w.options, options} {
		for name := range some {
			if options[name] != w.options[name] {
				w.changes.note(name, "option "+name, copyUnrest, now)
			}
		}
	}
	w.options = options
}

// OptionsTables says where those are.
func (w *Watcher) OptionsTables() site.OptionsTables {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.optionsTables
}

// Look looks at the files now, without waiting for a tick.
func (w *Watcher) Look() {
	asked := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lookedAt.Before(asked) { // else one look has served all who waited
		w.look(time.Now())
	}
}

// ChangedSince looks at the files, and reports whether the code is changing or has done so since a boot that began at that time.
func (w *Watcher) ChangedSince(began time.Time) bool {
	w.Look()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Changing() || began.Before(w.reloadedAt)
}

// AwaitRest waits for as long as the code is changing.
func (w *Watcher) AwaitRest(ctx context.Context) error {
	for w.Changing() {
		select {
		case <-time.After(Interval / 20):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Tick looks at the files. If a change is complete it calls reload with what has changed, while Changing is still as it was.
func (w *Watcher) Tick(now time.Time, reload func(changed []string)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.look(now)
	changed := w.changes.takeDue(now)
	if len(changed) == 0 {
		return
	}
	for i, path := range changed {
		changed[i] = w.layout.shorten(path)
	}
	w.reloadedAt, w.copies = time.Now(), nil
	maps.DeleteFunc(w.subjects, func(s subject, _ *state) bool { return s.kind == lazyFile })
	reload(changed)
	w.changing.Store(false)
}

func (w *Watcher) look(now time.Time) {
	w.lookedAt = time.Now()
	for s, seen := range w.subjects {
		w.check(s, seen, now)
	}
	w.takeReports(now)
	changed := w.changes.underWay()
	w.changing.Store(len(changed) > 0)
	w.followCopies(changed, now)
}

func (w *Watcher) check(s subject, seen *state, now time.Time) {
	unrest, what := s.refresh(seen)
	if unrest == 0 {
		return
	}
	if seen.isData {
		unrest = dataUnrest
	}
	w.changes.note(keyOf(s, seen), what, unrest, now)
	if s.kind == lazyFile && seen.stamp == (stamp{}) {
		delete(w.subjects, s) // or those that jobs generate would pile up
	}
}

func (w *Watcher) takeReports(now time.Time) {
	w.reportsMu.Lock()
	reports := w.reports
	w.reports = map[string]time.Time{}
	w.reportsMu.Unlock()
	for path, began := range reports {
		s := subject{path, lazyFile}
		if began.Before(w.reloadedAt) || w.subjects[s] != nil || w.subjects[subject{path, bootFile}] != nil || w.layout.holdsData(s.dir()) {
			continue
		}
		if seen := w.watch(s); seen.stamp.isSince(began) {
			w.changes.note(keyOf(s, seen), path, rewriteUnrest, now)
		} else if seen.stamp == (stamp{}) {
			delete(w.subjects, s)
		}
	}
}

// followCopies keeps a deploy from counting as finished while it copies files that PHP has not loaded.
func (w *Watcher) followCopies(changed []string, now time.Time) {
	copies := map[string]map[string]stamp{}
	for _, path := range changed {
		dir := w.layout.packageOf(path)
		if dir == "" || copies[dir] != nil {
			continue
		}
		copies[dir] = w.filesIn(dir)
		if w.copies[dir] == nil {
			continue
		}
		for path, current := range copies[dir] {
			if before, found := w.copies[dir][path]; !found {
				w.changes.note(filepath.Dir(path), "", copyUnrest, now)
			} else if current != before {
				w.changes.note(path, "", current.unrestSince(before), now)
			}
		}
	}
	w.copies = copies
}

// filesIn stamps only PHP files, since the others that keep changing are logs.
func (w *Watcher) filesIn(dir string) map[string]stamp {
	files := map[string]stamp{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // it is being replaced
		case entry.IsDir() && path != dir && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" || w.layout.holdsData(path)):
			return fs.SkipDir
		case isPHP(path):
			files[path] = stampOf(path)
		default:
			files[path] = stamp{}
		}
		return nil
	})
	return files
}
