package commands_test

import (
	"fmt"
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
	env.AddMustUse(`class Kept {
		public function handle(array $payload): void { Plain\act($payload); }
		public function config(): array { return ['isolate' => false]; }
	}`)
	worker := env.Work("--min-workers=2", "--max-workers=4")
	awaitSize := func(size int) {
		env.WaitFor(fmt.Sprint(size, " processes"), func() bool {
			forkServers := childrenOf(t, worker.Pid())
			return len(forkServers) == 1 && len(childrenOf(t, forkServers[0])) == size
		})
	}

	for _, c := range []struct {
		handler string
		staying int
	}{{phpHandler, 0}, {"Kept", 2}} {
		before := len(env.Trace())
		env.AddMany(6, c.handler, fmt.Sprintf(`{"until":"end%d"}`, before))
		pids := map[int]bool{}
		for _, mark := range env.WaitForMarks(before + 4)[before:] {
			pids[mark.Pid] = true
		}
		assert.Len(t, pids, 4)
		assert.Equal(t, 4, env.Count("processing"))

		env.Release(fmt.Sprint("end", before))
		env.WaitFor("all jobs", func() bool { return env.Count("completed") == before+6 })
		awaitSize(c.staying)
	}
	env.WaitForStatus(env.Add(phpHandler, `{}`), "completed")
	worker.Stop()
}
