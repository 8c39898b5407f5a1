package faults_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func addLarge(env *harness.Env, bytes int) int64 {
	env.T.Helper()
	return env.Exec(`INSERT INTO wp_queuety_jobs (handler, payload, available_at)
		VALUES ('go', CONCAT('{"pad":"', REPEAT('x', ?), '"}'), UTC_TIMESTAMP())`, bytes-len(`{"pad":""}`))
}

// addPadded fills a payload with spaces, since parsing many megabytes of text takes a minute under the race detector.
func addPadded(env *harness.Env, bytes int) int64 {
	env.T.Helper()
	return env.Exec(`INSERT INTO wp_queuety_jobs (handler, payload, available_at) VALUES ('go', RPAD('{}', ?, ' '), UTC_TIMESTAMP())`, bytes)
}

func TestLargePayloadsAreClaimedInBoundedBytes(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	const slots, size, ahead = 2, 1 << 20, 4 << 20
	env := goOnly(t)
	env.MustRun("flush") // which creates the worker's tables
	env.Exec("CREATE TABLE claimed (job_id bigint, token bigint)")
	env.Exec("CREATE TRIGGER note AFTER INSERT ON wp_queuety_worker_claims FOR EACH ROW INSERT INTO claimed VALUES (NEW.job_id, NEW.token)")
	env.AddMany(300, "go", `{}`) // so that the worker expects small, quick jobs and picks many
	for range 24 {
		addPadded(env, size)
	}

	env.MustRun("flush", fmt.Sprint("--workers=", slots))

	assertAllRanOnce(env)
	largestClaim := env.Int(`SELECT SUM(LENGTH(payload)) bytes FROM claimed JOIN wp_queuety_jobs ON id = job_id GROUP BY token ORDER BY bytes DESC LIMIT 1`)
	assert.LessOrEqual(t, largestClaim, slots*size+ahead)
}

func TestOversizedPayloadIsBuried(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := goOnly(t)
	asRoot(env, "SET GLOBAL max_allowed_packet = ?", 4*jobs.MaxPayloadSize)
	env.DB.SQL.SetMaxIdleConns(0) // the setting is for new connections
	over := addLarge(env, jobs.MaxPayloadSize+1)
	within := addPadded(env, jobs.MaxPayloadSize)

	env.MustRun("flush")

	assert.Equal(t, ranOnce, env.Events(within))
	assert.Equal(t, []string{"buried"}, env.Events(over))
	assert.Contains(t, *env.Logs(over)[0].ErrorMessage, "it has 16777217 bytes, and the size limit is 16777216")
	assert.Equal(t, jobs.MaxPayloadSize+1, env.Int("SELECT LENGTH(payload) FROM wp_queuety_jobs WHERE id = ?", over))
}

func TestCommandsThatEndTidyTheWorkersTables(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	env.MustRun("flush")
	for _, command := range [][]string{{"flush"}, {"work", "--once"}, {"recover"}} {
		env.Exec("INSERT INTO wp_queuety_worker_finishes (job_id, logged_at) VALUES (1, NOW() - INTERVAL 1 HOUR)")
		env.MustRun(command...)
		assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_finishes"), command)
	}
}
