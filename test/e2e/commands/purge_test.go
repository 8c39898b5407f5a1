package commands_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestWorkThatIsHalfDoneOutlivesAPurge(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{Plugin: rig.PluginActive, MustUse: []string{rigtest.Fixture("php/care.php")}})
	env.Eval(`Care\dispatch();`)
	purge := func() string {
		env.Exec("UPDATE wp_queuety_jobs SET completed_at = completed_at - INTERVAL 8 DAY")
		env.Exec("UPDATE wp_queuety_logs SET created_at = created_at - INTERVAL 8 DAY")
		return env.MustRun("purge")
	}
	env.Exec("UPDATE wp_queuety_jobs SET available_at = ? WHERE handler LIKE '%Late%'", harness.Ago(-day))
	require.Contains(t, env.MustRun("flush", "--workers=1"), "Flushed 4 jobs.")

	assert.Contains(t, purge(), "Purged 0 completed jobs.\nSuccess: Purged 0 log entries")

	env.Exec("UPDATE wp_queuety_jobs SET available_at = ?", harness.Ago(day))
	env.Eval(`Queuety\Queuety::machine_event(1, 'close');`)
	assert.Contains(t, env.MustRun("flush", "--workers=1"), "Flushed 3 jobs.")
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_workflows WHERE status = 'completed'"))
	assert.Contains(t, purge(), "Purged 7 completed jobs.")
	assert.Empty(t, env.IDs("logs"))
}

func TestPurgesAtOnceShareTheRowsAndWaitForNoLock(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.GoOnly(t)
	env.MustRun("recover")
	open := env.Exec("INSERT INTO wp_queuety_batches (failed_job_ids, options) VALUES ('[]', '[]')")
	env.AddMany(1100, "go", `{}`, harness.Completed(50*day), harness.Columns{"batch_id": open}) // whole steps of rows that stay
	retried := env.Add("go", `{}`, harness.Completed(40*day))
	env.AddHistory(3000, 40*day)
	retry, err := env.DB.SQL.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = retry.ExecContext(t.Context(), "UPDATE wp_queuety_jobs SET status = 'pending' WHERE id = ?", retried)
	require.NoError(t, err)

	deleted := 0
	for _, purge := range []*harness.Process{env.Start("purge"), env.Start("purge"), env.Start("purge")} {
		result := purge.Wait()
		require.Zero(t, result.Code, result.Stderr)
		var jobs int
		_, err := fmt.Sscanf(result.Stdout, "Success: Purged %d", &jobs)
		require.NoError(t, err)
		deleted += jobs
	}
	require.NoError(t, retry.Commit())
	env.MustRun("purge") // for log rows that were passed while another purge still held their job

	assert.Equal(t, 3000, deleted)
	assert.Equal(t, 1100, env.Count("completed"))
	assert.Equal(t, "pending", env.Job(retried).Status)
	assert.Empty(t, env.IDs("logs"))
}
