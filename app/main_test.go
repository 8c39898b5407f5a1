package app_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/app"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/act"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

const day = 24 * time.Hour

func TestMain(m *testing.M) { rigtest.Main(m) }

func goOnly(t *testing.T) *harness.Env {
	t.Helper()
	return inProcess(harness.GoOnly(t))
}

func withSite(t *testing.T, opts rig.SiteOptions) *harness.Env {
	t.Helper()
	return inProcess(harness.WithSite(t, opts))
}

// inProcess has commands run in the test's own process, with the handlers of harness.TestWorker.
// They take over its environment and its streams, so the test cannot be parallel.
func inProcess(env *harness.Env) *harness.Env {
	env.InProcess = func(env *harness.Env, args []string) (result harness.Result) {
		env.T.Chdir(env.Dir)
		defer replaceEnvironment(env.T, replaceEnvironment(env.T, env.Environ()))
		defer capture(env.T, &os.Stdout, &result.Stdout)()
		defer capture(env.T, &os.Stderr, &result.Stderr)()

		registry := jobs.NewRegistry()
		act.Register(registry)
		result.Code = app.Run(registry, append([]string{"queuety-worker"}, args...))
		return result
	}
	return env
}

func replaceEnvironment(t *testing.T, entries []string) (old []string) {
	t.Helper()
	old = os.Environ()
	os.Clearenv()
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		require.NoError(t, os.Setenv(name, value))
	}
	return old
}

// capture diverts a stream until end is called, which stores what was written.
func capture(t *testing.T, stream **os.File, written *string) (end func()) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stream"))
	require.NoError(t, err)
	original := *stream
	*stream = file
	return func() {
		*stream = original
		require.NoError(t, file.Close())
		content, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		*written = string(content)
	}
}
