package main

import (
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// A random schedule seldom strikes between a COMMIT and its reply, so these tests aim there.

// unansweredClaim is a worker whose claim of a job has been committed, which it has yet to hear.
type unansweredClaim struct {
	worker *harness.Process
	proxy  *rig.Proxy
	job    int64
	answer func()
}

func claimWithoutAnswer(t *testing.T, env *harness.Env) (c unansweredClaim) {
	t.Helper()
	config, err := mysql.ParseDSN(env.DB.DSN)
	require.NoError(t, err)
	c.proxy, err = rig.StartProxy(t.Context(), env.DB.Server.Port)
	require.NoError(t, err)
	t.Cleanup(c.proxy.Close)
	config.Addr = fmt.Sprintf("127.0.0.1:%d", c.proxy.Port)

	c.worker = env.Work("--dsn=" + config.FormatDSN())
	env.WaitForStatus(env.Add("go", `{"tag":"warm-up"}`), "completed")
	c.answer = c.proxy.HoldNextCommitReply()
	c.job = env.Add("go", `{"tag":"contested"}`)
	env.WaitForStatus(c.job, "processing")
	return c
}

func TestClaimThatIsAnsweredAfterATakeoverStartsNothing(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.GoOnly(t)
	c := claimWithoutAnswer(t, env)
	c.proxy.Blackhole(true)
	env.Work()
	env.WaitForStatus(c.job, "completed")

	c.answer()
	c.proxy.Blackhole(false)
	c.worker.Stop()

	assert.Equal(t, []string{"warm-up", "contested"}, env.Tags())
}

// The worker's other connections work, so it goes on reporting and no other worker would take the job.
func TestCommitThatIsNeverAnsweredIsGivenUp(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.GoOnly(t)
	c := claimWithoutAnswer(t, env)

	assert.Equal(t, 1, env.WaitForStatus(c.job, "completed").Attempts)
}
