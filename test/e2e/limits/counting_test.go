package limits

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// addLogs writes n log rows that are that many seconds old by a database clock in the given zone.
func addLogs(env *harness.Env, n int, handler, event string, age int, zone string) {
	env.T.Helper()
	env.Exec(`INSERT INTO wp_queuety_logs (handler, event, created_at)
		WITH RECURSIVE upto (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM upto WHERE i < 499)
		SELECT ?, ?, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', ?) - INTERVAL ? SECOND FROM upto a, upto b LIMIT ?`,
		handler, event, zone, age, n)
}

func TestRunsFromBeforeTheStartCount(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"+00:00", "+09:30", "-05:00"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			env := goOnly(t, "GO_LIMIT=50 1h")
			env = with(env, "QUEUETY_WORKER_DSN="+env.DB.DSN+"?time_zone="+url.QueryEscape("'"+zone+"'"))
			addLogs(env, 60, "limited", "completed", 3610, zone)
			addLogs(env, 3000, "another", "completed", 3300, zone)
			addLogs(env, 40, "limited", "completed", 3000, zone)
			addLogs(env, 100, "limited", "failed", 2000, zone)
			addLogs(env, 7, "limited", "completed", 10, zone)
			env.AddMany(10, "limited", "{}")

			assert.Equal(t, 3, flushed(env, "limited"))
			limit := list(env)[0]
			assert.Equal(t, 50, limit.Used)
			assert.InDelta(t, 540, limit.FreesIn, 61)
		})
	}
}

func TestRunsOfThePluginsWorkerCount(t *testing.T) {
	t.Parallel()
	env := with(withPlugin(t), "CONFIG_LIMIT=[6,3600]")
	runStockWorker := func() {
		t.Helper()
		env.AddMany(2, "mail", "{}", harness.Columns{"queue": "stock"})
		require.Equal(t, "2", env.Eval(`putenv('TEST_DIR=`+env.Dir+`'); echo Queuety\Queuety::flush_queue('stock');`))
	}

	runStockWorker()
	worker := env.Work()
	env.WaitForStatus(env.Add("mail", "{}"), "completed")
	runStockWorker()
	env.AddMany(5, "mail", "{}")
	waitForCompleted(env, "mail", 6)
	letWorkersLook(env)
	worker.Stop()
	assert.Equal(t, 6, jobsOf(env, "mail", "completed"))
}

func TestFailedRunsGiveTheirPlacesBack(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=2 1h")
	env.AddMany(5, "limited", `{"fail":"buried"}`, harness.Columns{"max_attempts": 1})
	env.AddMany(5, "limited", `{"fail":"retried","__queuety_runtime":{"backoff":[600]}}`)
	env.AddMany(5, "limited", "{}")
	assert.Equal(t, 2, flushed(env, "limited"))
	assert.Len(t, env.Trace(), 12)
}

func TestCheckThatCannotBeMade(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=5 1h")
	worker := env.Work()
	env.WaitForStatus(env.Add("limited", "{}"), "completed")
	env.Exec("ALTER TABLE wp_queuety_logs DROP INDEX idx_handler")

	id := env.Add("limited", "{}")
	env.WaitFor("the failure to be reported", func() bool { return strings.Contains(worker.Stderr(), "idx_handler") })
	letWorkersLook(env)
	assert.Equal(t, "pending", env.Job(id).Status)
	assert.Empty(t, env.Logs(id))

	env.Exec("ALTER TABLE wp_queuety_logs ADD INDEX idx_handler (handler)")
	assert.Equal(t, 1, env.WaitForStatus(id, "completed").Attempts)
}

func TestLogsTruncatedUnderARunningWorker(t *testing.T) {
	t.Parallel()
	env := goOnly(t, "GO_LIMIT=40 1h")
	env.AddMany(100, "limited", "{}")
	worker := env.Work()
	waitForCompleted(env, "limited", 40)

	// The ids start again, below those that the worker has passed.
	env.Exec("TRUNCATE wp_queuety_logs")
	waitForCompleted(env, "limited", 80)
	letWorkersLook(env)
	worker.Stop()
	assert.Equal(t, 80, jobsOf(env, "limited", "completed"))
}

func TestCheckReadsNoMoreRowsWithALongHistory(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	server := rigtest.Server(t, rig.ServerOptions{}) // its counters are this test's alone
	db, err := server.NewDatabase(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	env := harness.On(t, db, nil)
	env.Program = program
	env = with(env, "GO_LIMIT=20 1h")

	rowsRead := func() (total int) {
		var counters []struct {
			Name  string `db:"Variable_name"`
			Value int    `db:"Value"`
		}
		require.NoError(t, server.Root.SelectContext(t.Context(), &counters,
			`SHOW GLOBAL STATUS WHERE Variable_name LIKE 'Handler_read%' OR Variable_name = 'Handler_icp_attempts'`))
		for _, counter := range counters {
			total += counter.Value
		}
		return total
	}
	costOfTwentyRuns := func() int {
		env.AddMany(25, "limited", "{}")
		before := rowsRead()
		require.Equal(t, 20, flushed(env, "limited"))
		return rowsRead() - before
	}

	env.MustRun("flush") // creates the worker's tables
	withNone := costOfTwentyRuns()
	require.Positive(t, withNone)
	env = afresh(t, env)
	addLogs(env, 100_000, "limited", "completed", 7200, "+00:00")
	addLogs(env, 30_000, "another", "completed", 60, "+00:00")
	assert.Less(t, costOfTwentyRuns(), withNone+10_000)
}
