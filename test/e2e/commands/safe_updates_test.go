package commands_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// ownServer gives a database whose server's settings the test may change.
func ownServer(t *testing.T) *rig.Database {
	t.Helper()
	db, err := rigtest.Server(t, rig.ServerOptions{}).NewDatabase(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.SQL.Close() })
	return db
}

func TestEveryCommandWorksUnderSafeUpdates(t *testing.T) {
	t.Parallel()
	env := harness.On(t, ownServer(t), nil)
	batch := env.Exec("INSERT INTO wp_queuety_batches (total_jobs, pending_jobs, failed_job_ids, options) VALUES (5, 5, '[]', '{}')")
	env.AddMany(5, "go", `{}`, columns{"batch_id": batch, "concurrency_group": "api", "concurrency_limit": 2})
	env.AddMany(3, "go_limited", `{}`)
	env.AddMany(2, "go", `{"fail":"no"}`, columns{"max_attempts": 1})
	env.Add("go", `{}`, columns{"status": "processing", "attempts": 1, "reserved_at": harness.Ago(day)})
	env.DB.Server.Root.MustExecContext(t.Context(), "SET GLOBAL sql_safe_updates = 1, GLOBAL sql_select_limit = 1, GLOBAL max_join_size = 1")

	for _, line := range []string{
		"recover", "flush", "status", "list", "inspect 8", "workers", "log", "metrics", "limit list", "limit set go 9 1h", "limit unset go",
		"pause default", "resume default", "retry-buried", "bury 9", "retry 9", "delete 9", "dispatch go --unique", "handler forget go",
		"schema install", "schema upgrade", "doctor",
	} {
		result := env.Run(strings.Fields(line)...)
		assert.Zero(t, result.Code, line)
		assert.NotRegexp(t, `Error \d{4}`, result.Stderr, line)
	}
	assert.Len(t, harness.Decode[[]any](env, "list"), 11)

	worker := env.Work()
	env.WaitForStatus(12, "completed")
	assert.NotRegexp(t, `Error \d{4}`, worker.Stop().Stderr)
	assert.Regexp(t, `Purged [1-9]`, env.MustRun("purge", "--older-than=0"))
}
