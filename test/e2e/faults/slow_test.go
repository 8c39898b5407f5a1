package faults_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// slowDown makes the database take its time over the rows of a table that meet a condition.
func slowDown(env *harness.Env, event, table, condition string, seconds float64) {
	env.T.Helper()
	env.Exec(fmt.Sprintf("CREATE TRIGGER slow BEFORE %s ON wp_queuety_%s FOR EACH ROW SET @slept = IF(%s, SLEEP(%g), 0)", event, table, condition, seconds))
}

func TestSlowClaimIsNotHandedBack(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	last := env.AddMany(200, "go", `{}`) + 199
	slowDown(env, "UPDATE", "jobs", fmt.Sprint("NEW.status = 'processing' AND OLD.status = 'pending' AND NEW.id = ", last), 6.5)
	env.MustRun("flush")
	assertAllRanOnce(env)
}

func TestWorkerWithSlowHeartbeatsStillRecoversJobs(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := goOnly(t)
	id := env.Add("go", `{"until":"end"}`)
	dead := env.Work()
	waitForStarts(env, id)
	dead.Signal(syscall.SIGKILL)
	dead.Wait()
	env.Exec("UPDATE wp_queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 MINUTE")
	slowDown(env, "UPDATE", "worker_workers", "TRUE", 1.2)

	assert.Contains(t, env.MustRun("recover"), "Recovered 1 stale jobs.")
}

// An optimizer would rather scan a small table than look up most of its rows, and a scan that locks waits for every row.
func TestOthersUncommittedRowsHoldUpNoResult(t *testing.T) {
	t.Parallel()
	for _, jobs := range []int{1, 3, 40} {
		env := goOnly(t)
		env.MustRun("flush") // which creates the worker's tables
		other, err := env.DB.SQL.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		for _, statement := range []string{
			`INSERT INTO wp_queuety_jobs (handler, payload, status) VALUES ('go', '{}', 'processing')`,
			`INSERT INTO wp_queuety_worker_claims VALUES (LAST_INSERT_ID(), 0, 1, 1, 1, 0, 0, 0, 0, NOW(), 0)`,
		} {
			_, err = other.ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
		env.AddMany(jobs, "go", `{"sleep_ms":50}`)
		env.Exec("ANALYZE TABLE wp_queuety_jobs, wp_queuety_worker_claims")

		env.MustRun("flush", "--workers=40")

		require.NoError(t, other.Rollback())
		assertAllRanOnce(env)
	}
}

func TestCallbacksSurviveALostReplyToTheirReservation(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	proxy := startProxy(t, env.DB)
	through(env, proxy, nil).Work()
	env.WaitForStatus(env.Add("go", `{}`), "completed")

	proxy.LoseNextCommitReply()
	env.Exec(`INSERT INTO wp_queuety_worker_callbacks (callback, worker_id) VALUES ('{"kind":"then"}', 0)`)

	env.WaitFor("the callback to be run", func() bool { return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_callbacks") == 0 })
	assert.Equal(t, 1, proxy.LostReplies())
}
