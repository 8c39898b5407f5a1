package bridge

import (
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/watch"
)

func TestManyWritersLeaveOneCompanionThatTheWebServerCanRead(t *testing.T) {
	t.Parallel()
	content := t.TempDir()
	owner := os.Geteuid()
	if owner == 0 {
		owner = 33
		require.NoError(t, os.Chown(content, owner, owner))
	}
	info := site.Info{MustUseDir: filepath.Join(content, "mu-plugins")}
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() { assert.NoError(t, InstallCompanion(info)) })
	}
	writers.Wait()

	assert.Equal(t, CurrentCompanion, FindCompanion(info))
	entries, err := os.ReadDir(info.MustUseDir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
	require.NoError(t, os.Remove(CompanionPath(info)))
	require.NoError(t, InstallCompanion(info))
	for path, mode := range map[string]os.FileMode{info.MustUseDir: 0o755, CompanionPath(info): 0o644} {
		found, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, mode, found.Mode().Perm())
		assert.EqualValues(t, owner, found.Sys().(*syscall.Stat_t).Uid)
	}
}

func TestWhatIsNotOursIsNeitherReplacedNorRemoved(t *testing.T) {
	t.Parallel()
	for name, put := range map[string]func(path string) error{
		"an empty file":   func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"a folder":        func(path string) error { return os.Mkdir(path, 0o700) },
		"a dangling link": func(path string) error { return os.Symlink(path+".gone", path) },
	} {
		info := site.Info{MustUseDir: t.TempDir()}
		require.NoError(t, put(CompanionPath(info)))
		require.ErrorContains(t, InstallCompanion(info), "in the way", name)
		removed, err := RemoveCompanion(info)
		require.NoError(t, err)
		assert.False(t, removed, name)
		assert.Equal(t, ForeignFile, FindCompanion(info), name)
	}
}

func TestWritingTheCompanionIsNoDeploy(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	info := site.Info{MustUseDir: filepath.Join(root, "wp-content", "mu-plugins")}
	require.NoError(t, os.Mkdir(filepath.Dir(info.MustUseDir), 0o700))
	pool := &Pool{code: watch.New(root)}
	pool.code.Add(nil, []string{info.MustUseDir}, time.Now())

	require.NoError(t, pool.InstallCompanion(info))
	pool.code.Add([]string{CompanionPath(info)}, []string{info.MustUseDir}, time.Now())
	assert.False(t, pool.code.DeployedSince(time.Now()))

	require.NoError(t, os.Remove(CompanionPath(info)))
	require.NoError(t, os.Remove(info.MustUseDir))
	assert.True(t, pool.code.DeployedSince(time.Now()), "what others do still is")
}
