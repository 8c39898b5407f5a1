package watch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/watch"
)

const (
	shop     = "wp-content/plugins/shop"
	shopMain = shop + "/shop.php"
	shopLazy = shop + "/src/deep/Handler.php"
	shopRule = shop + "/rules.php"
	firewall = "wp-content/wflogs/rules.php"
)

// stage is a site behind the link current, with a watcher whose seconds pass at once.
type stage struct {
	*testing.T
	*watch.Watcher
	root string
	now  time.Time
	// included are the files of the next boot, and duringBoot is what else happens in it.
	included   []string
	duringBoot func()
	began      time.Time
	// reloads has what each was for, and held counts the seconds for which no job could start.
	reloads []string
	held    int
}

func newStage(t *testing.T) *stage {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	s := &stage{T: t, root: root, now: time.Now(), duringBoot: func() {}, included: []string{
		"wp-config.php", "wp-includes/load.php", "wp-content/mu-plugins/first.php", "wp-content/plugins/linked/linked.php",
		shopMain, shopRule, shop + "/modules/tax/init.php", firewall,
	}}
	for _, dir := range []string{"1/" + shop + "/handlers", "1/wp-content/uploads", "2", "linked-1", "linked-2"} {
		require.NoError(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	s.link("current", "1")
	s.link("linked", "linked-1")
	s.link("1/wp-content/plugins/linked", "linked")
	for _, file := range append(s.included, shopLazy) {
		s.write(file, "<?php // 1")
	}
	s.Watcher = watch.New(s.path(""))
	s.boot()
	return s
}

func (s *stage) path(file string) string {
	return filepath.Join(s.root, "current", file)
}

func (s *stage) resolved(file string) string {
	path, _ := filepath.EvalSymlinks(s.path(file))
	return path
}

func (s *stage) link(name, target string) {
	require.NoError(s, os.Symlink(filepath.Join(s.root, target), filepath.Join(s.root, "new")))
	require.NoError(s, os.Rename(filepath.Join(s.root, "new"), filepath.Join(s.root, name)))
}

// passFileTick waits until a file that is written gets a later time than any so far, and than the clock has now.
func (s *stage) passFileTick() {
	for start, probe := time.Now(), filepath.Join(s.root, "probe"); ; time.Sleep(time.Millisecond) {
		require.NoError(s, os.WriteFile(probe, []byte("x"), 0o600))
		if info, err := os.Stat(probe); err == nil && info.ModTime().After(start) {
			return
		}
	}
}

func (s *stage) write(file, content string) {
	s.passFileTick()
	require.NoError(s, os.MkdirAll(filepath.Dir(s.path(file)), 0o755))
	require.NoError(s, os.WriteFile(s.path(file), []byte(content), 0o600))
}

func (s *stage) boot() {
	s.began = time.Now()
	s.duringBoot()
	code := site.Code{Content: s.path("wp-content"), Options: map[string]string{"template": "a"}}
	for _, dir := range []string{"wp-includes", "wp-content/mu-plugins", shop, "wp-content/plugins/linked", "wp-content/plugins/absent"} {
		code.Packages = append(code.Packages, s.path(dir))
	}
	for _, file := range s.included {
		if path := s.resolved(file); path != "" {
			code.Files = append(code.Files, path)
		}
	}
	s.Booted(code, s.began)
}

// pass lets seconds pass, each of which begins with a call of do, if given.
func (s *stage) pass(seconds int, do ...func(second int)) {
	for second := range seconds {
		for _, do := range do {
			do(second)
		}
		before := len(s.reloads)
		s.now = s.now.Add(watch.Interval)
		s.Tick(s.now, func(changed []string) { s.reloads = append(s.reloads, strings.Join(changed, " ")) })
		if len(s.reloads) > before {
			s.boot()
		}
		if s.Changing() {
			s.held++
		}
	}
}

func writing(file string) func(*stage) {
	return func(s *stage) { s.write(file, "<?php // 2") }
}

func TestChangeIsNamedInOneReloadWithinThreeLooks(t *testing.T) {
	t.Parallel()
	changes := map[string]func(*stage){
		"wp-includes/load.php": func(s *stage) { // as rsync --inplace --times does it
			old, err := os.Stat(s.path("wp-includes/load.php"))
			require.NoError(s, err)
			s.write("wp-includes/load.php", "<?php // 2")
			require.NoError(s, os.Chtimes(s.path("wp-includes/load.php"), old.ModTime(), old.ModTime()))
		},
		shopRule:                    func(s *stage) { require.NoError(s, os.Remove(s.path(shopRule))) },
		shop + "/modules/post":      writing(shop + "/modules/post/init.php"),
		"wp-content/plugins/absent": writing("wp-content/plugins/absent/absent.php"),
		"wp-content/plugins/linked": func(s *stage) { s.link("linked", "linked-2") },
		"current":                   func(s *stage) { s.link("current", "2") },
		"option template":           func(s *stage) { s.Options(map[string]string{"template": "b"}, s.now) },
		"option WPLANG":             func(s *stage) { s.Options(map[string]string{"template": "a", "WPLANG": "de"}, s.now) },
		shopLazy: func(s *stage) {
			s.Loaded([]string{s.resolved(shopLazy)}, s.began)
			s.pass(1)
			s.write(shopLazy, "<?php // 2")
		},
	}
	for _, file := range []string{
		"wp-config.php", "wp-content/mu-plugins/second.php", "wp-content/object-cache.php", shop + "/handlers/first.php", firewall,
	} {
		changes[file] = writing(file)
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			change(s)

			s.pass(3)
			require.Len(t, s.reloads, 1)
			s.pass(100)

			require.Len(t, s.reloads, 1)
			assert.Contains(t, s.reloads[0], name)
			assert.False(t, s.Changing())
		})
	}
}

func TestWhatIsNoCodeIsNoChange(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.pass(10, func(second int) {
		for _, file := range []string{
			"wp-content/debug.log", "error_log", shop + "/error_log", shop + "/.shop.php.tmp", "wp-content/plugins/inactive/inactive.php",
			fmt.Sprintf("wp-content/uploads/%d.php", second), fmt.Sprintf("wp-content/cache/%d/page.php", second),
		} {
			s.write(file, fmt.Sprint(second))
		}
		s.Loaded([]string{s.resolved(fmt.Sprintf("wp-content/uploads/%d.php", second))}, s.began)
		s.Options(map[string]string{"template": "a"}, s.now)
	})
	assert.Empty(t, s.reloads)
	assert.Zero(t, s.held)
}

func TestSlowCopyIsWaitedFor(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]func(s *stage, second int){
		"one file grows":        func(s *stage, second int) { s.write(shopMain, strings.Repeat("x", 20+second)) },
		"files are added":       func(s *stage, second int) { s.write(fmt.Sprintf("%s/%d.php", shop, second), "") },
		"unloaded files follow": func(s *stage, second int) { s.write(fmt.Sprintf("%s/src/deep/%d.php", shop, second), "") },
		"assets follow":         func(s *stage, second int) { s.write(fmt.Sprintf("%s/src/deep/%d.png", shop, second), "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			s.write(shopRule, "<?php // 2")

			s.pass(12, func(second int) { step(s, second) })
			assert.Empty(t, s.reloads)
			assert.Equal(t, 12, s.held)

			s.pass(2)
			assert.Len(t, s.reloads, 1)
		})
	}
}

func TestSiteThatKeepsWritingIsLeftToIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		file                         string
		every, mostReloads, mostHeld int
	}{
		"rules in wp-content, all the time": {firewall, 1, 0, 1},
		"rules in wp-content, now and then": {firewall, 40, 1, 2},
		"new files beside those":            {"wp-content/wflogs/%d.php", 3, 1, 2},
		"rules in a plugin, all the time":   {shopRule, 1, 0, 5},
		"rules in a plugin, now and then":   {shopRule, 10, 5, 10},
		"new files in a plugin":             {shop + "/%d.php", 1, 0, 15},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			keepWriting := func(second int) {
				if second%c.every == 0 {
					s.write(strings.ReplaceAll(c.file, "%d", fmt.Sprint(s.now.Unix())), "<?php // 2")
				}
			}
			s.pass(120, keepWriting)
			assert.LessOrEqual(t, len(s.reloads), c.mostReloads)
			assert.LessOrEqual(t, s.held, c.mostHeld)

			s.reloads = nil
			s.write(shopMain, "<?php // 2")
			s.pass(3, keepWriting)
			require.Len(t, s.reloads, 1, "a deploy is still noticed")
			assert.Contains(t, s.reloads[0], shopMain)

			s.pass(1, keepWriting)
			s.pass(200)
			assert.Len(t, s.reloads, 2, "and so is the last write")
		})
	}
}

func TestDeployThatNeverEndsHoldsJobsOnce(t *testing.T) {
	t.Parallel()
	const files = 40
	s := newStage(t)
	for i := range files {
		s.included = append(s.included, fmt.Sprintf("%s/%d.php", shop, i))
		s.write(fmt.Sprintf("%s/%d.php", shop, i), "")
	}
	s.pass(3)
	s.reloads, s.held = nil, 0

	s.pass(300, func(second int) { s.write(fmt.Sprintf("%s/%d.php", shop, second%files), "") })

	assert.Len(t, s.reloads, 1)
	assert.InDelta(t, 60, s.held, 3)
}

func TestChangeDuringABootCausesAnotherButNotForEver(t *testing.T) {
	t.Parallel()
	for name, file := range map[string]string{"an included file": shopRule, "a new one": shop + "/%d.php", "data": firewall} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			s.duringBoot = func() {
				written := strings.ReplaceAll(file, "%d", fmt.Sprint(len(s.reloads)))
				s.write(written, "<?php // 2")
				s.included = append(s.included, written)
			}
			s.boot()
			assert.True(t, s.Changing())

			s.pass(100)
			assert.Len(t, s.reloads, 1)
		})
	}
}

func TestChangeDuringTheFirstBootIsNoticed(t *testing.T) {
	t.Parallel()
	for _, change := range []func(*stage){writing(shopMain), writing("wp-content/mu-plugins/second.php"), func(s *stage) { s.link("current", "2") }} {
		s := newStage(t)
		s.Watcher, s.duringBoot = watch.New(s.path("")), func() { change(s) }
		s.boot()
		assert.True(t, s.Changing())
	}
}

func TestFileThatAJobLoadsMustBeAsOldAsItsBoot(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	old := s.began
	s.Loaded([]string{s.resolved(shopLazy)}, old)
	assert.False(t, s.ChangedSince(old))

	s.write(shop+"/src/deep/New.php", "<?php class")
	s.Loaded([]string{s.resolved(shop + "/src/deep/New.php")}, old)
	assert.True(t, s.ChangedSince(old))

	s.pass(3)
	assert.True(t, s.ChangedSince(old))
	s.Loaded([]string{s.resolved(shop + "/src/deep/New.php")}, s.began)
	assert.False(t, s.ChangedSince(s.began))
}

func TestOldReleaseMayBeDeleted(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	old, lazy := s.began, s.resolved(shopLazy)
	s.Loaded([]string{lazy}, old)
	s.link("current", "2")
	s.write("wp-config.php", "<?php // 2")
	s.pass(3)
	s.Loaded([]string{lazy}, old) // by a long job
	s.pass(1)

	require.NoError(t, os.RemoveAll(filepath.Join(s.root, "1")))
	s.pass(10)
	assert.Len(t, s.reloads, 1)
}
