package commands_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func childrenOf(t *testing.T, parent int) (children []int) {
	t.Helper()
	paths, err := filepath.Glob("/proc/[0-9]*/status")
	require.NoError(t, err)
	for _, path := range paths {
		status, _ := os.ReadFile(path) // it may have ended meanwhile
		if strings.Contains(string(status), "\nPPid:\t"+strconv.Itoa(parent)+"\n") {
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			require.NoError(t, err)
			children = append(children, pid)
		}
	}
	return children
}

func TestPoolGrowsAndShrinksWithDemand(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{Config: "define('QUEUETY_WORKER_POOL_IDLE_GRACE', 1);"})
	worker := env.Work("--min-workers=2", "--max-workers=4")
	isSmallest := func() bool {
		forkServers := childrenOf(t, worker.Pid())
		return len(forkServers) == 1 && len(childrenOf(t, forkServers[0])) == 2
	}
	env.WaitFor("the pool to reach its least size", isSmallest)

	env.AddMany(6, phpHandler, `{"until":"end"}`)
	pids := map[int]bool{}
	for _, mark := range env.WaitForMarks(4) {
		pids[mark.Pid] = true
	}
	assert.Len(t, pids, 4)
	assert.Equal(t, 4, env.Count("processing"))

	env.Release("end")
	env.WaitFor("all jobs", func() bool { return env.Count("completed") == 6 })
	env.WaitFor("the pool to shrink", isSmallest)
	env.WaitForStatus(env.Add(phpHandler, `{}`), "completed")
	worker.Stop()
}
