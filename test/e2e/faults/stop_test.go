package faults_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestStoppingHandsBackTheJobsThatDoNotFinish(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		timeout      string
		secondSignal bool
	}{
		"when the time is up": {timeout: "1s"},
		"at a second signal":  {timeout: "1h", secondSignal: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := withSite(t, rig.SiteOptions{})
			handlers := []string{phpAct, "go", "deaf"}
			for _, handler := range handlers {
				env.Add(handler, `{"until":"never"}`, lastAttempt)
			}
			worker := env.Work("--max-workers=3", "--shutdown-timeout="+c.timeout)
			started := env.WaitForMarks(len(handlers))

			if c.secondSignal {
				worker.Signal(syscall.SIGTERM)
				waitForLog(env, worker, "stopping")
			}
			worker.Stop()

			assert.Equal(t, len(handlers), env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'pending' AND attempts = 0"))
			assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_claims"))
			assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_workers"))
			for _, mark := range started {
				assert.True(t, isGone(mark.Pid))
			}
		})
	}
}

func TestStoppingDuringAnOutageSaysWhatIsUnwritten(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := goOnly(t)
	proxy := startProxy(t, env.DB)
	id := env.Add("go", `{"until":"end"}`)
	worker := through(env, proxy, nil).Work("--shutdown-timeout=1s")
	waitForStarts(env, id)

	proxy.Blackhole(true)
	env.Release("end")
	worker.Signal(syscall.SIGTERM)

	result := worker.Wait()
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "the database did not take the results of 1 job")
	env.Work()
	env.WaitForStatus(id, "completed")
	assert.Equal(t, recovered, env.Events(id))
}
