package handlers

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestProcessIsReplacedAfterMaxJobsAndRunsItsShutdownHooks(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: keptProcess + `define('QUEUETY_WORKER_MAX_JOBS', 5);`})
	const total = 14
	env.AddMany(total, `Handlers\Run`, snippet("job", `add_action('shutdown', fn () => Plain\mark('shutdown'));`))

	env.MustRun("flush", "--workers=1")

	runs, shutdowns := map[int]int{}, map[int]int{}
	for _, mark := range env.Trace() {
		if mark.Tag == "shutdown" {
			shutdowns[mark.Pid]++
			continue
		}
		runs[mark.Pid]++
		assert.Zero(t, shutdowns[mark.Pid], "shutdown is not fired between jobs")
	}
	assert.Equal(t, total, env.Count("completed"))
	assert.Contains(t, []int{4, 5}, slices.Max(slices.Collect(maps.Values(runs))))
	assert.Equal(t, runs, shutdowns)
}

func TestProcessIsReplacedWhenItHoldsMaxMemory(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: keptProcess + `define('QUEUETY_WORKER_MAX_MEMORY', 100);`})
	passing := addPHP(env, "passing", `$large = str_repeat('x', 110 << 20);`)
	small := addPHP(env, "small", "")
	addPHP(env, "leaking", `$GLOBALS['leak'] = str_repeat('x', 110 << 20);`)
	addPHP(env, "next", "")

	env.MustRun("flush", "--workers=1")

	require.Equal(t, 4, env.Count("completed"))
	assert.Equal(t, markOf(t, env, "small").Pid, markOf(t, env, "leaking").Pid)
	assert.NotEqual(t, markOf(t, env, "leaking").Pid, markOf(t, env, "next").Pid)
	// The column has a job's own growth, and neither WordPress nor an earlier job's peak.
	assert.InDelta(t, 110<<10, *env.Logs(passing)[1].MemoryPeakKB, 5<<10)
	assert.Less(t, *env.Logs(small)[1].MemoryPeakKB, 5<<10)
}
