// Package stock runs the plugin's own worker, through the calls behind `wp queuety`.
package stock

import (
	"os/exec"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

// Command returns a command, not yet started, that runs PHP code whose handlers share the trace of env.
// The code may name the plugin's facade as Queuety.
func Command(env *harness.Env, code string) *exec.Cmd {
	cmd := env.Site.Command(env.T.Context(), `use Queuety\Queuety;`+code)
	cmd.Env = append(cmd.Env, "TEST_DIR="+env.Dir)
	return cmd
}

// Run runs such code to its end, and returns what it printed.
func Run(env *harness.Env, code string) string {
	env.T.Helper()
	output, err := Command(env, code).CombinedOutput()
	require.NoError(env.T, err, "%s", output)
	return string(output)
}
