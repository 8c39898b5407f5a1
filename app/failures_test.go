package app_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

// addOutage buries jobs 1 to 1,000 for one cause, a second apart, and 1,001 and 1,002 for others.
func addOutage(env *harness.Env) {
	env.AddMany(1000, "mail", `{"to":"M\u00fcller"}`, harness.Columns{"status": "buried", "created_at": "2020-01-01"})
	env.Exec(`UPDATE wp_queuety_jobs SET error_message = CONCAT('Order #', id, ' timed out'), failed_at = '2026-01-31 02:00' + INTERVAL id SECOND`)
	env.Add("mail", `{}`, harness.Columns{"status": "buried", "error_message": "No mailbox", "failed_at": "2026-01-30"})
	env.Add("sync", `{}`, harness.Columns{"status": "buried", "error_message": "Order #7 timed out", "failed_at": "2026-01-29", "queue": "erp"})
	env.Add("mail", `{"to":"Müller"}`, harness.Columns{"status": "completed", "completed_at": "2026-02-02"})
}

func TestFailuresAreGroupedByHandlerAndCause(t *testing.T) {
	env := goOnly(t)
	assert.Equal(t, "No buried jobs found.\n", env.MustRun("failures"))
	addOutage(env)

	assert.Equal(t, "jobs,handler,first,last,last_id,cause\n"+
		"1000,mail,2026-01-31 02:00:01,2026-01-31 02:16:40,1000,Order #* timed out\n"+
		"1,sync,2026-01-29 00:00:00,2026-01-29 00:00:00,1002,Order #* timed out\n"+
		"1,mail,2026-01-30 00:00:00,2026-01-30 00:00:00,1001,No mailbox\n", env.MustRun("failures", "--format=csv"))
	assert.Contains(t, env.Run("failures", "--limit=1").Stderr, "jobs=2")
}

// everyPage lists, and goes on as it is told to.
func everyPage(env *harness.Env, flags ...string) (rows []string) {
	for next := "--before="; next != ""; {
		result := env.Run(append(flags, "list", "--format=csv", next)...)
		rows = append(rows, strings.Split(strings.TrimSpace(result.Stdout), "\n")[1:]...)
		next = regexp.MustCompile(`--before=\d+`).FindString(result.Stderr)
	}
	return rows
}

func TestListAndRetryBuriedShareAFilter(t *testing.T) {
	env := goOnly(t)
	addOutage(env)
	before := env.Checksums()

	for line, want := range map[string]int{
		"--queue=erp": 1, "--handler=mail": 1001, "--handler=mail|--queue=erp": 0, "--search=MÜLLER": 1000, "--search=#77 ": 11,
		"--where=to=Müller": 1000, "--where=to=Müll": 0,
		"--cause=Order #* timed out": 1001, "--since=2026-01-30": 1001, "--since=2026-01-30|--until=2026-01-31 02:00:10": 11,
	} {
		filter := strings.Split(line, "|")
		assert.Len(t, everyPage(env, append(filter, "--status=buried", "--limit=600")...), want, line)
		assert.Equal(t, fmt.Sprintf("Success: Would retry %d buried jobs.\n", want), env.MustRun(append(filter, "retry-buried", "--dry-run")...), line)
	}
	assert.Equal(t, before, env.Checksums())
	assert.Equal(t, []int64{1003, 1000}, ids(env, "list", "--search=müller", "--limit=2"))
	for _, empty := range []string{"--search=", "--queue=,", "--handler= "} {
		env.AssertRefused([]string{"retry-buried", empty}, "is empty")
	}
	assert.Contains(t, env.MustRun("list", "--status=pending", "--search=müller"), "Others match, which are buried, completed.")
	env.AssertRefused([]string{"retry-buried", "--where=to="}, "--where")
	env.AssertRefused([]string{"retry-buried", "--where=a=1", "--where", "to=Müller"}, "one field")
	env.AssertRefused([]string{"retry-buried", "--until=soon"}, "--until")
	env.AssertRefused([]string{"retry-buried", "--until=0001-01-01"}, "--until")
	env.AssertRefused([]string{"retry-buried", "--since=1h", "--until=2h"}, "after --until")

	env.Vars = append(env.Vars, "QUEUETY_WORKER_QUEUE=other", "QUEUETY_WORKER_HANDLER=other")
	assert.Equal(t, "Success: Retried 1000 buried jobs.\n", env.MustRun("retry-buried", "--search=müller"))
	assert.Equal(t, 2, env.Count("buried"))
	assert.Equal(t, "Success: Retried 2 buried jobs.\n", env.MustRun("retry-buried"))
}

func TestSeveralIDs(t *testing.T) {
	env := goOnly(t)
	env.AddMany(3, "go", `{}`)
	env.AssertRefused([]string{"delete", "1", "x"}, `"x"`)

	assert.Equal(t, "Success: Job #1 buried.\nSuccess: Job #2 buried.\n", env.MustRun("bury", "1", "#2", "1"))
	result := env.Run("retry", "1", "9", "2")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "1 of 3 jobs; the first: Job #9 not found.")
	assert.Equal(t, 3, env.Count("pending"))
	env.MustRun("delete", "1", "3")
	assert.Equal(t, []int64{2}, ids(env, "list"))
}

func TestAStepOfAnEndedWorkflowStaysBuried(t *testing.T) {
	env := goOnly(t)
	env.MustRun("schema", "upgrade")
	for _, status := range []string{"failed", "cancelled", "running"} {
		workflow := env.Exec(`INSERT INTO wp_queuety_workflows (name, status, state, total_steps) VALUES ('w', ?, '{}', 1)`, status)
		env.Add("go", `{}`, harness.Columns{"status": "buried", "workflow_id": workflow, "step_index": 0})
	}

	env.AssertRefused([]string{"retry", "1"}, "`wp queuety workflow retry 1`")
	env.AssertRefused([]string{"retry", "2"}, "cancelled")
	assert.Contains(t, env.MustRun("inspect", "1"), "`wp queuety workflow retry 1`")
	result := env.Run("retry-buried")
	assert.Equal(t, "Success: Retried 1 buried jobs.\n", result.Stdout)
	assert.Contains(t, result.Stderr, "jobs=2")
	assert.Equal(t, "pending", env.Job(3).Status)

	env.Exec(`UPDATE wp_queuety_workflows SET status = 'running' WHERE id = 1`)
	env.Add("go", `{"branch":2}`, harness.Columns{"workflow_id": 1, "step_index": 0})
	assert.Contains(t, env.MustRun("retry-buried", "--dry-run"), "retry 1 buried")
	env.Add("go", `{}`, harness.Columns{"workflow_id": 1, "step_index": 0})
	env.AssertRefused([]string{"retry", "1"}, "was resumed")
}

func TestAnswersSayWhereTheyStop(t *testing.T) {
	env := goOnly(t)
	env.AddMany(1002, "go", `{}`)
	env.Exec(`UPDATE wp_queuety_jobs SET depends_on = NULLIF(id - 1, 0), status = IF(id = 1, 'buried', 'pending'), queue = CONCAT('q', id % 500)`)
	assert.Contains(t, env.MustRun("inspect", "150"), "job #1, which is buried")
	assert.Contains(t, env.MustRun("inspect", "1002"), "Go on with `inspect 1`")

	report := env.Run("doctor").Stdout
	assert.Equal(t, 10, strings.Count(report, "is not in --queue"))
	assert.Contains(t, report, "490 more such warnings")

	deep := strings.Repeat("[", 500) + strings.Repeat("1,", 80_000) + "1" + strings.Repeat("]", 500)
	shown := env.MustRun("inspect", fmt.Sprint(env.Add("go", deep)))
	assert.Less(t, len(shown), 2*len(deep))
	assert.Contains(t, shown[len(shown)-100:], "too deeply nested")

	env.AssertRefused([]string{"dispatch", "go", "--payload="}, "it is empty")
	env.Vars = append(env.Vars, "QUEUETY_WORKER_PAYLOAD=")
	env.MustRun("dispatch", "go")
}

func TestATraceHasThePreviousExceptions(t *testing.T) {
	env := withSite(t, rig.SiteOptions{})
	env.AddMustUse(`class Wraps {
		function handle($p) { throw new RuntimeException('outer', 0, new LogicException('middle', 0, new Error('inner'))); }
		function config() { return []; }
	}`)
	id := env.Add("Wraps", `{}`)
	env.MustRun("flush")

	assert.Regexp(t, `(?s)RuntimeException: outer.*Caused by LogicException: middle\n.*added.php.*Caused by Error: inner`, env.MustRun("inspect", fmt.Sprint(id)))
	assert.Equal(t, []int64{id}, ids(env, "list", "--search=outer", "--status=pending"))
}
