package app_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestMissingTablesAreRefusedUntilInstalled(t *testing.T) {
	env := goOnly(t)
	env.Exec("DROP TABLE wp_queuety_jobs")
	for _, line := range []string{"work", "flush", "dispatch go", "status", "recover", "limit list", "schema upgrade"} {
		t.Run(line, func(t *testing.T) {
			env.Within(t).AssertRefused(strings.Fields(line), "wp_queuety_jobs", "schema install")
		})
	}

	env.MustRun("schema", "install")
	env.RequireWorks("go")

	env.Exec("DROP TABLE wp_queuety_logs")
	env.AssertRefused(strings.Fields("work"), "wp_queuety_logs", "schema install")
}

func describeJobsTable(env *harness.Env) []string {
	env.T.Helper()
	const where = " WHERE table_schema = DATABASE() AND table_name = 'wp_queuety_jobs' ORDER BY 1"
	return append(
		env.Column(`SELECT CONCAT_WS(' ', ordinal_position, column_name, column_type, is_nullable, column_default, collation_name)
			FROM information_schema.columns`+where),
		env.Column(`SELECT CONCAT_WS(' ', index_name, seq_in_index, column_name, non_unique, collation)
			FROM information_schema.statistics`+where)...)
}

func TestOldTablesAreUpgradedOnlyWhenAsked(t *testing.T) {
	env := goOnly(t)
	fresh := describeJobsTable(env)
	env.Exec(`ALTER TABLE wp_queuety_jobs
		DROP INDEX idx_queue_claim, DROP INDEX idx_status_completed, DROP INDEX idx_handler_status, DROP INDEX idx_group_status,
		DROP COLUMN concurrency_group, DROP COLUMN concurrency_limit, DROP COLUMN cost_units`)
	old := describeJobsTable(env)
	id := env.Add("go", `{}`)

	for _, line := range []string{"work", "flush", "dispatch go", "status"} {
		env.AssertRefused(strings.Fields(line), "wp_queuety_jobs", "v0.13", "schema upgrade")
	}
	env.MustRun("schema", "install")
	assert.Equal(t, old, describeJobsTable(env))

	assert.Contains(t, env.MustRun("schema", "upgrade"), "added 7 ")
	assert.Equal(t, fresh, describeJobsTable(env))
	assert.Contains(t, env.MustRun("schema", "upgrade"), "added 0 ")
	env.MustRun("flush")
	assert.Equal(t, "completed", env.Job(id).Status)

	env.Exec("ALTER TABLE wp_queuety_jobs DROP INDEX idx_queue_claim")
	env.AssertRefused(strings.Fields("work"), "idx_queue_claim", "schema upgrade")
	env.MustRun("schema", "upgrade")
	assert.Equal(t, fresh, describeJobsTable(env))
}
