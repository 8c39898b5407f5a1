package faults_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestCommandsThatEndGiveUpOnADatabaseThatStaysAway(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	refuse := func(_ *harness.Env, proxy *rig.Proxy) { proxy.Refuse(true); proxy.Cut() }
	for name, c := range map[string]struct {
		args  []string
		begin func(*harness.Env, *rig.Proxy)
		// finishes lets the job end during the outage.
		finishes bool
		cause    string
	}{
		"a result is unwritten":  {[]string{"flush"}, refuse, true, "connection"},
		"the job runs on":        {[]string{"work", "--once"}, refuse, false, "connection"},
		"the server is silent":   {[]string{"flush"}, func(_ *harness.Env, proxy *rig.Proxy) { proxy.Blackhole(true) }, true, "does not answer"},
		"only the results stall": {[]string{"flush"}, func(env *harness.Env, _ *rig.Proxy) { env.Exec("DROP TABLE wp_queuety_logs") }, true, "wp_queuety_logs"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := goOnly(t)
			proxy := startProxy(t, env.DB)
			id := env.Add("go", `{"until":"end"}`)
			command := through(env, proxy, nil).Start(c.args...)
			waitForStarts(env, id)

			c.begin(env, proxy)
			if c.finishes {
				env.Release("end")
			}

			result := command.Wait()
			assert.Equal(t, 1, result.Code)
			assert.Regexp(t, "Error: the database has failed for 30s: .*"+c.cause, result.Stderr)
		})
	}
}
