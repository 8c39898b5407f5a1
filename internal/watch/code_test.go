package watch

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	plugin = "plugins/shop"
	loaded = plugin + "/shop.php"
)

var longAgo = time.Unix(1e9, 0)

// site has been booted once, and has loaded one old file of one plugin.
type site struct {
	*Code
	t *testing.T
}

func newSite(t *testing.T) site {
	t.Helper()
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	s := site{&Code{root: root}, t}
	s.writeOld(loaded)
	s.write(plugin + "/cache/index.php")
	s.write("uploads/index.php")
	s.Code = New(root)
	s.Add([]string{s.path(loaded)}, []string{s.path(plugin)}, time.Now())
	return s
}

func (s site) path(name string) string {
	return filepath.Join(s.root, name)
}

// write returns when the file's time is in the past and after the call, which a file system's coarse clock does not promise.
func (s site) write(name string) {
	s.t.Helper()
	require.NoError(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	for began := time.Now(); !stampOf(s.path(name)).isSince(began); time.Sleep(time.Millisecond) {
		require.NoError(s.t, os.WriteFile(s.path(name), []byte("<?php"), 0o600))
	}
}

func (s site) writeOld(name string) {
	s.t.Helper()
	s.write(name)
	require.NoError(s.t, os.Chtimes(s.path(name), longAgo, longAgo))
}

func (s site) look() Look {
	return s.Look(time.Now())
}

func TestCodeFromBeforeTheStartIsNoDeploy(t *testing.T) {
	s := newSite(t)
	look := s.look()
	assert.Equal(t, Look{At: look.At}, look)
	assert.False(t, s.DeployedSince(time.Now()))
}

func TestChangeThatKeepsTimeAndSizeIsStaleUntilTheCacheIsNew(t *testing.T) {
	s := newSite(t)
	s.writeOld(loaded)
	assert.Equal(t, s.path(loaded), s.look().Stale)
	s.Reset()
	assert.Empty(t, s.look().Stale)
}

func TestChangeThatOPcacheSeesIsADeployAndUncached(t *testing.T) {
	s := newSite(t)
	for range 2 {
		before := time.Now()
		s.write(loaded)
		look := s.look()
		assert.Empty(t, look.Stale)
		assert.WithinRange(t, look.Deployed, before, time.Now())
		assert.Equal(t, 1, look.Uncached)
	}
}

func TestFileThatChangedBeforeItWasReportedIsStale(t *testing.T) {
	s := newSite(t)
	began := time.Now()
	s.writeOld("lazy.php")
	s.Add([]string{s.path("lazy.php")}, nil, began)
	assert.NotEmpty(t, s.Look(time.Time{}).Stale)
}

func TestSwappedLinkToTheSiteIsStale(t *testing.T) {
	s := newSite(t)
	current := s.path("current")
	require.NoError(t, os.Symlink(s.path("uploads"), current))
	code := New(current)
	require.NoError(t, os.Remove(current))
	require.NoError(t, os.Symlink(s.path(plugin), current))
	assert.Equal(t, current, code.Look(time.Now()).Stale)
}

func TestLookServesAllWorkThatIsOlder(t *testing.T) {
	s := newSite(t)
	dispatched := time.Now()
	first := s.look()
	s.write(loaded)
	assert.Equal(t, first, s.Look(dispatched))
	assert.NotZero(t, s.look().Deployed)
}

func TestDeployIsSeenInFilesThatPHPHasNotLoaded(t *testing.T) {
	s := newSite(t)
	s.write(plugin + "/src/New.php")
	assert.True(t, s.DeployedSince(time.Now()))
	assert.False(t, s.DeployedSince(time.Now().Add(Settle)))
}

func TestWhatTheSiteWritesIsNoDeploy(t *testing.T) {
	s := newSite(t)
	s.Add([]string{s.path("uploads/index.php")}, nil, time.Now())
	s.write("uploads/index.php")
	s.write(plugin + "/cache/template.php")
	assert.False(t, s.DeployedSince(time.Now()))
	assert.Zero(t, s.look().Uncached)
}

func TestFileThatKeepsChangingIsNoLongerADeploy(t *testing.T) {
	s := newSite(t)
	for range restless {
		s.write(loaded)
		s.look()
	}
	deployed := s.look().Deployed
	s.Reset()
	s.writeOld(loaded)
	assert.Equal(t, deployed, s.look().Deployed)
	assert.NotEmpty(t, s.look().Stale, "its new version must still be run")
}

func TestRestIsAwaitedOnlyDuringADeploy(t *testing.T) {
	s := newSite(t)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	require.NoError(t, s.AwaitRest(stopped, time.Now()))
	s.write(loaded)
	require.ErrorIs(t, s.AwaitRest(stopped, time.Now()), context.Canceled)

	var lastWrite time.Time
	for i := range 3 {
		lastWrite = time.Now()
		s.write(plugin + "/src/" + strconv.Itoa(i) + ".php")
	}
	require.NoError(t, s.AwaitRest(t.Context(), time.Now()))
	assert.GreaterOrEqual(t, time.Since(lastWrite), Settle)
}
