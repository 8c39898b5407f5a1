package watch

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const (
	// Settle is how long the code must stay as it is before a copy counts as finished.
	Settle = 2 * time.Second
	// LongestDeploy is how long work waits at most for that.
	LongestDeploy = time.Minute
)

// DeployedSince reports whether code has been written since shortly before a time, also code that PHP has not loaded.
func (c *Code) DeployedSince(since time.Time) bool {
	return c.walk(time.Now(), since.Add(-Settle)).After(since.Add(-Settle))
}

// AwaitRest waits for as long as a deploy is being copied, if a look after since has seen one.
func (c *Code) AwaitRest(ctx context.Context, since time.Time) error {
	began := time.Now()
	for deployed := c.Look(since).Deployed; time.Since(deployed) < Settle && time.Since(began) < LongestDeploy; {
		if !timing.Sleep(ctx, Settle/4) {
			return context.Cause(ctx)
		}
		deployed = c.walk(time.Now().Add(-Settle/8), time.Now().Add(-Settle))
	}
	return nil
}

// walk is Look for the whole of each package. From then on it looks at the folders and PHP files that are younger than recent.
func (c *Code) walk(since, recent time.Time) (deployed time.Time) {
	c.mu.Lock()
	if !c.walkedAt.After(since) {
		c.walkedAt = time.Now()
		for dir := range c.packages {
			_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
				switch {
				case err != nil: // it is being replaced
				case entry.IsDir() && isNoCode(entry.Name()):
					return fs.SkipDir
				case (entry.IsDir() || strings.HasSuffix(path, ".php")) && stampOf(path).isSince(recent):
					c.add(filepath.Clean(path))
				}
				return nil
			})
		}
	}
	c.mu.Unlock()
	return c.Look(since).Deployed
}

func isNoCode(folder string) bool {
	return strings.HasPrefix(folder, ".") || folder == "node_modules" || slices.Contains(dataFolders, folder)
}
