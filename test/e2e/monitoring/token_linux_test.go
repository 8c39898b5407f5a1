package monitoring_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestTokenIsKeptFromPsAndFromPHP(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	require.NoError(t, os.WriteFile(filepath.Join(env.Site.Dir, "wp-content/mu-plugins/environment.php"),
		[]byte(`<?php class Environment {
			function handle(array $payload) { Plain\mark('', array_keys(getenv())); }
			function config() { return []; }
		}`), 0o600))
	env.Vars = append(env.Vars, "QUEUETY_WORKER_LISTEN_TOKEN=overruled")

	for i, flags := range [][]string{{"--listen-token=" + token}, {"--listen-token", token}} {
		env.Add("Environment", `{}`)
		worker := watch(env, append(flags, "--workers=1")...)
		worker.token = token
		assert.Equal(t, http.StatusOK, worker.status("/metrics"))

		shown, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", worker.Pid()))
		require.NoError(t, err)
		assert.Contains(t, string(shown), "--workers=1")
		assert.NotContains(t, string(shown), token)
		inherited := string(env.WaitForMarks(i + 1)[i].Data)
		assert.Contains(t, inherited, "QUEUETY_WORKER_PATH")
		assert.NotContains(t, inherited, "LISTEN_TOKEN")
		worker.Stop()
	}
}
