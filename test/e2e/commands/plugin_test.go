package commands_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/stock"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// The steps share a site and build on each other: none of our workers runs before the last.
func TestWithThePlugin(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{
		Plugin: rig.PluginActive,
		Config: fmt.Sprintf("define('FLEET_ENGINE', '%s');", rigtest.Fixture("php/fleet-engine.php")) +
			"define('QUEUETY_RESOURCE_QUEUE_COST_BUDGETS', ['costly' => 2]);",
		MustUse: []string{rigtest.Fixture("php/fleet.php")},
	})
	// The site is found from a folder inside it.
	inside := *env
	inside.Vars, inside.Dir = []string{"TEST_DIR=" + env.Dir}, env.Site.Dir+"/wp-content/plugins"
	ours := &inside

	t.Log("the plugin's worker obeys pause, resume, bury and retry")
	id := env.Add("php", `{}`)
	const flush = `echo Queuety::flush_queue('default');`
	ours.MustRun("pause", "default")
	assert.Equal(t, "true0", stock.Run(env, `var_export(Queuety::is_paused('default'));`+flush))
	ours.MustRun("resume", "default")
	on(ours, "bury", id)
	assert.Equal(t, "Manually buried via CLI.0", stock.Run(env, `echo Queuety::buried()[0]->error_message;`+flush))
	on(ours, "retry", id)
	assert.Equal(t, "1", stock.Run(env, flush))
	assert.Equal(t, "completed", env.Job(id).Status)

	t.Log("list and metrics give the plugin's figures")
	addLog := func(handler, event string, ms any, minutesAgo int) {
		env.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, event, duration_ms, created_at)
			VALUES (0, ?, ?, ?, NOW() - INTERVAL ? MINUTE)`, handler, event, ms, minutesAgo)
	}
	for i := range 47 {
		addLog(fmt.Sprint("handler", i%2), []string{"completed", "completed", "completed", "failed", "completed", "buried", "retried"}[i%7], i*i%89, 5)
	}
	addLog("handler0", "completed", nil, 5)
	addLog("handler0", "completed", 9000, 90)
	addLog("hopeless", "buried", 7, 5)
	assert.JSONEq(t, stock.Run(env, `$all = Queuety::handler_metrics(60); usort($all, fn ($a, $b) => $a['handler'] <=> $b['handler']); echo json_encode($all);`),
		ours.MustRun("metrics", "--format=json"))
	assert.JSONEq(t, stock.Run(env, `echo json_encode(Queuety::list_jobs(), JSON_NUMERIC_CHECK);`), ours.MustRun("list", "--format=json"))

	t.Log("inspect knows the site's budgets before any worker has shared them")
	assertWhy(ours, env.Add("php", `{}`, columns{"queue": "costly", "cost_units": 3}), "budget no_worker", "whole budget of queue costly is 2")

	t.Log("a worker runs the callbacks that a command leaves a batch owing")
	const batch = `Fleet\batch([Fleet\link('php', [], 'idle')]);`
	newest := func() int64 { return int64(env.Int("SELECT MAX(id) FROM wp_queuety_jobs")) }
	worker := env.Work("--workers=1")
	stock.Run(env, batch)
	on(ours, "bury", newest())
	env.WaitForMarks(3)
	require.Equal(t, []string{"", "catch 1", "finally 1"}, env.Tags())

	stock.Run(env, batch)
	on(env.WithoutPHP(), "delete", newest())
	env.WaitForMarks(5)
	worker.Stop()
	assert.Equal(t, []string{"catch 2", "finally 2"}, env.Tags()[3:])
}
