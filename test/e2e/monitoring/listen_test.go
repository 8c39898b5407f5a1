package monitoring_test

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

const token = "a-token-of-some-length"

func TestBadFlagsStopTheWorkerBeforeAnyClaim(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	id := env.Add("go", `{}`)
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()

	for flag, cause := range map[string]string{
		"--listen=" + taken.Addr().String(): taken.Addr().String() + ": bind: address already in use",
		"--listen=:0":                       "needs a token",
		"--listen=yes":                      "must be a port or an address",
		"--log-format=xml":                  "must be text or json",
		"--retain=long":                     "--retain",
	} {
		result := env.Run("work", flag)
		assert.Equal(t, 1, result.Code, flag)
		assert.Empty(t, result.Stdout, flag)
		assert.Regexp(t, `^Error: .*\n$`, result.Stderr)
		assert.Contains(t, result.Stderr, cause)
	}
	assert.Zero(t, env.Job(id).Attempts)

	env.Vars = append(env.Vars, "QUEUETY_WORKER_LISTEN="+taken.Addr().String())
	assert.Contains(t, env.MustRun("flush"), "Flushed 1 jobs", "flush may share the environment of a running worker")
}

func TestGuardStandsBeforeMetricsAndDashboard(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.Vars = append(env.Vars, "QUEUETY_WORKER_LISTEN_TOKEN="+token+"\r\n")
	worker := watch(env, "--listen-hosts=a.example, b.example")
	login := func(r *http.Request) { r.SetBasicAuth("", token) }

	for _, path := range []string{"/", "/metrics"} {
		assert.Equal(t, http.StatusUnauthorized, worker.status(path), path)
		assert.Equal(t, http.StatusOK, worker.status(path, login), path)
		assert.Equal(t, http.StatusOK, worker.status(path, login, func(r *http.Request) { r.Host = "b.example" }), path)
		assert.Equal(t, http.StatusForbidden, worker.status(path, login, func(r *http.Request) { r.Host = "c.example" }), path)
	}
	result := worker.Stop()
	assert.NotContains(t, result.Stdout+result.Stderr, token)
}
