package commands_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestWorkersThatRetainDeleteOldRowsAndGoOnWorking(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.GoOnly(t)
	env.MustRun("limit", "set", "go_limited", "2", "60d")
	env.AddHistory(1200, 31*day)
	env.AddHistory(5, 29*day)
	for range 40 { // more than the limiter remembers
		env.AddLog("go_limited", "started", 40*day)
	}
	env.AddLog("go_limited", "completed", 40*day)
	env.AddMany(2, "go_limited", `{}`)

	workers := []*harness.Process{env.Work("--retain=30"), env.Work("--retain=30d")}
	env.WaitFor("the old rows to go", func() bool {
		env.Add("go", `{}`)
		return env.Int("SELECT COUNT(*) FROM wp_queuety_logs WHERE created_at < ?", harness.Ago(30*day)) == 1
	})
	env.WaitFor("the new jobs to end", func() bool { return env.Count("pending")+env.Count("processing") == 1 })
	printed := workers[0].Stop().Stderr + workers[1].Stop().Stderr

	assert.Contains(t, printed, "deleted old rows")
	assert.NotContains(t, printed, "cannot")
	assert.Equal(t, 5, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE completed_at < ?", harness.Ago(day)))
	env.MustRun("flush")
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE handler = 'go_limited' AND status = 'pending'"), "the old run holds its place")
}

func TestRetentionThatFailsStopsNoJobAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.Exec("ALTER TABLE wp_queuety_jobs DROP INDEX idx_status_completed")
	old := env.Add("go", `{}`, harness.Completed(day))

	worker := env.Work("--retain=1s")
	env.WaitFor("a warning", func() bool { return strings.Contains(worker.Stderr(), "schema upgrade") })
	env.Add("go", `{}`)
	env.WaitForMarks(1)
	env.MustRun("schema", "upgrade")

	env.WaitFor("the old job to go", func() bool { return env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE id = ?", old) == 0 })
	worker.Stop()
}
