package care_test

import (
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
	env.Exec("UPDATE wp_queuety_jobs SET available_at = ? WHERE handler LIKE '%Late%'", ago(-day))
	require.Contains(t, env.MustRun("flush", "--workers=1"), "Flushed 4 jobs.")

	assert.Contains(t, purge(), "Purged 0 completed jobs.\nSuccess: Purged 0 log entries")

	env.Exec("UPDATE wp_queuety_jobs SET available_at = ?", ago(day))
	env.Eval(`Queuety\Queuety::machine_event(1, 'close');`)
	assert.Contains(t, env.MustRun("flush", "--workers=1"), "Flushed 3 jobs.")
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_workflows WHERE status = 'completed'"))
	assert.Contains(t, purge(), "Purged 7 completed jobs.")
	assert.Empty(t, ids(env, "logs"))
}
