package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// probe parses on a PHP that is too old for the bridge, so that it can say so.
const probe = `$missing = array_filter(
	['pcntl_fork', 'pcntl_waitpid', 'pcntl_signal', 'pcntl_async_signals', 'posix_setpgid', 'posix_getpid', 'posix_kill'],
	function ($name) { return !function_exists($name); });
echo json_encode(['binary' => PHP_BINARY, 'version' => PHP_VERSION, 'version_id' => PHP_VERSION_ID,
	'has_mysqli' => extension_loaded('mysqli'), 'cannot_fork' => array_values($missing)]);`

// ProbePHP asks a PHP binary about itself, and boots no site.
func ProbePHP(ctx context.Context, binary string) (php site.PHP, err error) {
	var answer, complaint strings.Builder
	cmd := exec.CommandContext(ctx, binary, "-d", "display_errors=stderr", "-r", probe)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "QUEUETY_WORKER_") })
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &answer, &complaint, pipeGrace
	if err := cmd.Start(); err != nil {
		return php, cannotRun(err)
	}
	if cmd.Wait() != nil || json.Unmarshal([]byte(answer.String()), &php) != nil || php.Version == "" {
		return php, advice.With(fmt.Errorf("%s does not answer as PHP does (%s, and it printed %.200q)",
			binary, cmd.ProcessState, strings.TrimSpace(answer.String()+complaint.String())), checkPHP)
	}
	php.Complaint, _, _ = strings.Cut(strings.TrimSpace(complaint.String()), "\n")
	return php, nil
}
