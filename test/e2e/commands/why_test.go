package commands_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

// A worker with free slots runs beside the jobs, so each reason is one that it really obeys.
func TestInspectSaysWhatHoldsAJob(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.MustRun("pause", "paused")
	env.MustRun("recover")
	env.Exec(`INSERT INTO wp_queuety_worker_state VALUES ('budgets', '{"queues":{"Costly":5},"groups":{"gpu":2}}')`)
	worker := env.Work("--queue=default,paused,costly", "--workers=8")
	const held = `{"until":"end"}`

	env.AddMany(2, "go_limited", `{}`)
	running := env.Add("go", held, columns{"concurrency_group": "api", "concurrency_limit": 1})
	env.Add("go", held, columns{"queue": "costly", "cost_units": 4})
	env.WaitForMarks(4)
	env.WaitFor("the limited jobs", func() bool { return env.Count("completed") == 2 })
	buried := env.Add("go", `{}`, columns{"status": "buried"})
	child := env.Add("go", `{}`, columns{"depends_on": buried})
	circle := env.Add("go", `{}`, columns{"depends_on": child + 1})
	later := time.Now().UTC().Add(2 * time.Hour).Truncate(time.Second)
	add := func(row columns) int64 { return env.Add("go", `{}`, row) }
	env.Exec("INSERT INTO wp_queuety_workflows (id, name, status, state, total_steps) VALUES (7, 'w', 'cancelled', '{}', 1)")

	cases := []struct {
		id             int64
		kinds, pattern string
	}{
		{add(columns{"available_at": later}), "delayed", "until " + later.Format(time.DateTime) + " UTC, which is in (1 h 5|2 h)"},
		{add(columns{"queue": "paused"}), "paused", "`resume paused`"},
		{env.Add("go_limited", `{}`), "rate_limit", `2 in 3600s \(source: config\) is full, with 2 completed and 0 running. A place frees in (1 h|5\d min)`},
		{add(columns{"concurrency_group": "api", "concurrency_limit": 1}), "group", "api is full: 1 running, and the limit is 1"},
		{add(columns{"queue": "costly", "cost_units": 2}), "budget", "costs 2, and running jobs use 4 of the budget of queue costly, which is 5"},
		{add(columns{"concurrency_group": "gpu", "cost_units": 3}), "budget", "whole budget of group gpu is 2"},
		{child, "parent", fmt.Sprintf("job #%d, which is buried", buried)},
		{add(columns{"depends_on": child}), "parent", fmt.Sprintf("through it on job #%d, which is buried", buried)},
		{add(columns{"depends_on": 999}), "parent", "#999, which is missing"},
		{add(columns{"depends_on": running}), "parent", "has not completed"},
		{circle, "parent", "circle"},
		{add(columns{"workflow_id": 7}), "workflow", "#7 has the status cancelled"},
		{add(columns{"workflow_id": 8}), "workflow", "#8 is missing"},
		{add(columns{"queue": "mail", "depends_on": 1}), "no_worker", "`work --queue=mail`"},
		{add(columns{"queue": "paused", "available_at": later, "depends_on": buried}), "delayed paused parent", "."},
	}
	for _, c := range cases {
		assertWhy(env, c.id, c.kinds, c.pattern)
	}
	assertWhy(env, running, "running", fmt.Sprintf(":%d has been running it", worker.Pid()))
	assertWhy(env, 1, "", "^$")
	assert.Contains(t, on(env, "inspect", child), "\nWhy it waits:\n  It depends on job")

	env.WaitForStatus(add(nil), "completed")
	assert.Len(t, cases, env.Count("pending"))
	env.Release("end")
	worker.Stop()
}

type member struct {
	PID           int
	State, Queues string
	Slots         int
	Jobs          []struct {
		ID      int64
		Handler string
	}
}

func TestWorkersListsTheFleetFromStartToDeath(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	first := env.Add("go", `{"until":"end"}`)
	assert.Equal(t, "No workers are running.\n", env.MustRun("workers"))
	assertWhy(env, first, "no_worker", "No live worker serves its queue")

	worker, idle := env.Work("--workers=1", "--queue=default,mail"), env.Work("--queue=other")
	env.WaitForMarks(1)
	env.AddMany(2, "go", `{}`)
	env.Add("go", `{}`, columns{"priority": 3, "available_at": "2999-01-01"})
	last := env.Add("go", `{}`)
	env.Add("go", `{}`)
	assertWhy(env, last, "turn", "Busy slots: 1 of 1. Due jobs before it in its queue: 2.\n")

	foreign := env.Add("stock", `{}`, columns{"status": "processing", "attempts": 1, "queue": "elsewhere"})
	assertWhy(env, foreign, "running", "not in the fleet")
	var listed []string
	for _, m := range harness.Decode[[]member](env, "workers") {
		listed = append(listed, fmt.Sprint(m))
	}
	assert.ElementsMatch(t, []string{
		fmt.Sprintf("{%d alive default,mail 1 [{%d go}]}", worker.Pid(), first),
		fmt.Sprintf("{%d alive other 4 []}", idle.Pid()),
		fmt.Sprintf("{0 other  0 [{%d stock}]}", foreign),
	}, listed)
	assert.Regexp(t, `alive +default,mail +1 .* #1 go \(\d+s\) +- +-\n`, env.MustRun("workers"))

	idle.Stop()
	worker.Signal(syscall.SIGKILL)
	worker.Wait()
	env.Exec("UPDATE wp_queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 MINUTE")
	members := harness.Decode[[]member](env, "workers")
	require.Len(t, members, 2)
	assert.Equal(t, "dead", members[0].State)
	assertWhy(env, first, "abandoned", "silent for 1m")
	assertWhy(env, last, "no_worker", "No live worker serves its queue")
}

// why returns the kinds of a job's reasons, and their text.
func why(env *harness.Env, id int64) (kinds, text string) {
	env.T.Helper()
	for _, reason := range harness.Decode[struct{ Why []struct{ Kind, Text string } }](env, "inspect", fmt.Sprint(id)).Why {
		kinds, text = kinds+" "+reason.Kind, text+reason.Text+"\n"
	}
	return strings.TrimSpace(kinds), text
}

func assertWhy(env *harness.Env, id int64, wantKinds, pattern string) {
	env.T.Helper()
	kinds, text := why(env, id)
	require.Equal(env.T, wantKinds, kinds, text)
	require.Regexp(env.T, pattern, text)
}

func TestInspectSaysThatNoWorkerHasTheHandler(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.MustRun("flush")
	env.Exec("INSERT INTO wp_queuety_worker_handlers VALUES ('resize', UTC_TIMESTAMP())")
	worker := env.Work()
	php, elsewhere := env.Add(`Plain\Act`, `{}`), env.Add("resize", `{}`)
	env.WaitForStatus(env.Add("go", `{}`), "completed")

	assertWhy(env, php, "no_handler", "none of them runs PHP")
	assertWhy(env, elsewhere, "no_handler", "has the Go handler resize")
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_state WHERE name LIKE 'abilities:%'"), "that of flush is forgotten")
	worker.Stop()
}
