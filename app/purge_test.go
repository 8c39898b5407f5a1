package app_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestPurgeReadsAgesAsPeopleTypeThem(t *testing.T) {
	env := goOnly(t)
	young := env.Add("go", `{}`, harness.Completed(2*day-time.Hour))

	for _, age := range []string{"2", " 02 ", "2d", "2 Days", "48H", "2.0"} {
		env.AddHistory(1, 2*day+time.Hour)
		assert.Equal(t, "Success: Purged 1 completed jobs.\nSuccess: Purged 2 log entries older than 2 days.\n",
			env.MustRun("purge", "--older-than="+age), age)
	}
	for _, age := range []string{"-1", "soon", "2 weeks", "1e3", "999999999"} {
		result := env.Run("purge", "--older-than="+age)
		assert.Equal(t, 1, result.Code, age)
		assert.Contains(t, result.Stderr, fmt.Sprintf("--older-than is %q", age))
	}
	assert.Equal(t, []int64{young}, env.IDs("jobs"))

	env.AddHistory(1, 7*day+time.Hour)
	env.AddHistory(1, 7*day-time.Hour)
	assert.Equal(t, "Success: Purged 1 completed jobs.\n", env.MustRun("purge", "--keep-logs"), "the default is 7 days")
	assert.Len(t, env.IDs("logs"), 4)
	assert.Contains(t, env.MustRun("purge", "--older-than=0"), "Purged 2 completed jobs.")
}

func TestPurgeKeepsTheJobsThatAreNeeded(t *testing.T) {
	env := goOnly(t)
	env.MustRun("recover") // creates the worker's own tables
	type columns = harness.Columns
	var kept, all []int64
	add := func(keep bool, handler string, more ...columns) int64 {
		id := env.Add(handler, `{}`, append([]columns{harness.Completed(40 * day)}, more...)...)
		env.Exec("INSERT INTO wp_queuety_logs (job_id, handler, event, created_at) VALUES (?, ?, 'started', ?)", id, handler, harness.Ago(40*day))
		if all = append(all, id); keep {
			kept = append(kept, id)
		}
		return id
	}

	add(false, "go")
	add(true, "go", harness.Completed(29*day))
	for _, status := range []string{"pending", "processing", "failed", "buried"} {
		add(true, "go", columns{"status": status, "depends_on": add(true, "go")})
	}
	add(false, "go", columns{"depends_on": add(false, "go")})
	add(true, "go", harness.Completed(day), columns{"depends_on": add(true, "go")})

	batch := func(finishedAt any) int64 {
		return env.Exec("INSERT INTO wp_queuety_batches (failed_job_ids, options, finished_at) VALUES ('[]', '[]', ?)", finishedAt)
	}
	add(true, "go", columns{"batch_id": batch(nil)})
	add(false, "go", columns{"batch_id": batch(harness.Ago(0))})
	add(false, "go", columns{"batch_id": 999})
	owing := batch(harness.Ago(40 * day))
	add(true, "go", columns{"batch_id": owing})
	for _, callback := range []string{
		fmt.Sprintf(`{"kind":"then","job_id":999,"batch_id":%d}`, owing), fmt.Sprintf(`{"kind":"burial","job_id":%d}`, add(true, "go")), `damaged`,
	} {
		env.Exec("INSERT INTO wp_queuety_worker_callbacks (callback, worker_id) VALUES (?, 0)", callback)
	}

	for status, open := range map[string]bool{
		"running": true, "paused": true, "failed": true, "waiting_for_signal": true, "waiting_for_workflows": true, "completed": false, "cancelled": false,
	} {
		flow := env.Exec("INSERT INTO wp_queuety_workflows (name, status, state, total_steps) VALUES ('flow', ?, '{}', 2)", status)
		add(open, "step", columns{"workflow_id": flow})
		env.Exec("INSERT INTO wp_queuety_logs (workflow_id, handler, event, created_at) VALUES (?, ?, 'workflow_started', ?)", flow, status, harness.Ago(40*day))
	}
	for status, open := range map[string]bool{"running": true, "waiting_event": true, "paused": true, "completed": false, "failed": false} {
		machine := env.Exec("INSERT INTO wp_queuety_state_machines (name, status, current_state, state, definition) VALUES ('m', ?, 's', '{}', '{}')", status)
		env.Exec("INSERT INTO wp_queuety_state_machine_events (machine_id, job_id, state_name, event) VALUES (?, ?, 's', 'action_enqueued')",
			machine, add(open, "__queuety_state_machine_action"))
	}
	env.Exec(`INSERT INTO wp_queuety_worker_claims SELECT id, TO_SECONDS(created_at), 7, 1, 1, 0, 0, 0, 0, NOW(), 0 FROM wp_queuety_jobs WHERE id = ?`,
		add(true, "step"))

	assert.Contains(t, env.MustRun("purge", "--older-than=30"), fmt.Sprintf("Purged %d completed jobs.", len(all)-len(kept)))

	assert.Equal(t, kept, env.IDs("jobs"))
	var logged []int64
	require.NoError(t, env.DB.SQL.SelectContext(t.Context(), &logged, "SELECT job_id FROM wp_queuety_logs WHERE job_id IS NOT NULL ORDER BY job_id"))
	assert.Equal(t, kept, logged, "a job keeps its history")
	assert.Equal(t, 5, env.Int("SELECT COUNT(*) FROM wp_queuety_logs WHERE job_id IS NULL"), "an open workflow keeps its own")
	assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_logs WHERE handler IN ('completed', 'cancelled')"))
}

func TestPurgeKeepsWhatALimitCounts(t *testing.T) {
	env := goOnly(t)
	env.MustRun("limit", "set", "GO", "2", "30d")
	env.MustRun("limit", "set", "overruled", "1", "1s")
	env.Exec("INSERT INTO wp_queuety_worker_limits (handler, source, max_runs, window_ms) VALUES ('overruled', 'dispatch', 1, ?)", (20 * day).Milliseconds())
	env.AddLog("go", "completed", 31*day)
	env.AddLog("go", "started", 10*day)
	env.AddLog("other", "completed", 2*time.Hour)
	kept := []int64{
		env.AddLog("go", "completed", 29*day), env.AddLog("go", "completed", 10*day),
		env.AddLog("overruled", "completed", 10*day), env.AddLog("other", "completed", 30*time.Minute),
	}

	env.MustRun("purge", "--older-than=0")

	assert.Equal(t, kept, env.IDs("logs"))
	env.Add("go", `{}`)
	assert.Contains(t, env.MustRun("flush"), "Flushed 0 jobs.", "the limit is still full")
}

func TestPurgeFollowsTheSite(t *testing.T) {
	env := withSite(t, rig.SiteOptions{Config: `define('QUEUETY_RETENTION_DAYS', '2'); define('QUEUETY_LOG_RETENTION_DAYS', 5);`})
	env.AddMustUse(`class Monthly { function handle($p) {} function config() { return ['rate_limit' => [1, 30 * 86400]]; } }`)
	env.Add("go", `{}`, harness.Completed(3*day))
	young := env.Add("go", `{}`, harness.Completed(day))
	env.AddLog("go", "completed", 6*day)
	env.AddLog("Monthly", "completed", 31*day)
	kept := []int64{env.AddLog("go", "completed", 4*day), env.AddLog("Monthly", "completed", 20*day)}

	assert.Equal(t, "Success: Purged 1 completed jobs.\nSuccess: Purged 2 log entries older than 5 days.\n", env.MustRun("purge"))

	assert.Equal(t, []int64{young}, env.IDs("jobs"))
	assert.Equal(t, kept, env.IDs("logs"), "no worker has stored the limit in config()")
}

// The optimizer would rather scan a small table than look its rows up.
func TestPurgeOfASmallTableWaitsForNoClaim(t *testing.T) {
	env := goOnly(t)
	claimed := env.Add("go", `{}`)
	claim, err := env.DB.SQL.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = claim.ExecContext(t.Context(), "UPDATE wp_queuety_jobs SET status = 'processing' WHERE id = ?", claimed)
	require.NoError(t, err)

	for _, jobs := range []int{1, 2, 9, 300} {
		env.AddMany(jobs, "go", `{}`, harness.Completed(40*day))
		env.Exec("ANALYZE TABLE wp_queuety_jobs")
		assert.Equal(t, fmt.Sprintf("Success: Purged %d completed jobs.\n", jobs), env.MustRun("purge", "--keep-logs"))
	}
	require.NoError(t, claim.Commit())
}

func TestPurgeWithFewRightsAndOldTables(t *testing.T) {
	env := goOnly(t)
	env.MustRun("schema", "upgrade")
	env.Exec("DROP TABLE wp_queuety_state_machines, wp_queuety_state_machine_events")
	env.AddHistory(2, 40*day)

	env.GrantOnly("SELECT, INSERT, UPDATE")
	result := env.Run("purge")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "DELETE command denied")

	env.GrantOnly("SELECT, INSERT, UPDATE, DELETE")
	assert.Equal(t, "Success: Purged 2 completed jobs.\nSuccess: Purged 4 log entries older than 7 days.\n", env.MustRun("purge"))
}

func TestPurgeOnAnotherClockGivesNoIDTwice(t *testing.T) {
	rigtest.Slow(t)
	server := rigtest.Server(t, rig.ServerOptions{Args: []string{"--default-time-zone=-05:00", "--innodb-flush-log-at-trx-commit=1"}})
	db, err := server.NewDatabase(t.Context())
	require.NoError(t, err)
	defer db.SQL.Close()
	env := inProcess(harness.On(t, db, nil))
	last := env.Add("go", `{}`)
	env.MustRun("flush")
	lastLog := env.IDs("logs")[1]

	assert.Contains(t, env.MustRun("purge", "--older-than=2h"), "Purged 0 completed jobs.", "in UTC the job would be five hours old")
	env.Exec("UPDATE wp_queuety_jobs SET completed_at = completed_at - INTERVAL 3 HOUR")
	env.Exec("UPDATE wp_queuety_logs SET created_at = created_at - INTERVAL 3 HOUR")
	assert.Equal(t, "Success: Purged 1 completed jobs.\nSuccess: Purged 2 log entries older than 2h.\n", env.MustRun("purge", "--older-than=2h"))

	require.NoError(t, server.Crash())
	require.NoError(t, server.Restart(t.Context()))
	env.WaitFor("a new connection", func() bool { return db.SQL.PingContext(t.Context()) == nil })
	assert.Greater(t, env.Add("go", `{}`), last)
	assert.Greater(t, env.AddLog("go", "started", 0), lastLog)
}
