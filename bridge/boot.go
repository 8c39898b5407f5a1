package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/advice"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

const bootTimeout = 2 * time.Minute

// boot launches a process and waits for its word that the site is up. An exit status would prove nothing:
// WordPress exits with 0 when it cannot reach its database.
func (s *Site) boot(proc *process, since time.Time) (err error) {
	req := request{Path: s.opts.Path, URL: s.opts.URL, SettingsOnly: s.opts.SettingsOnly}
	if proc.forCron {
		req.Cron, req.URL = true, s.Info().CronURL
	} else {
		defer func() { s.noteBoot(proc, err) }()
	}
	if err := s.launcher.launch(s.ctx, proc, since); err != nil {
		return err
	}
	ready, death := proc.ask(s.ctx, bootTimeout, req)
	if death != nil {
		if proc.stop(); proc.isLost {
			s.launcher.replace(proc.parent)
		}
		return explainBoot(s.opts, death)
	}

	info := &site.Info{Constants: site.DefaultConstants(), BootBegan: proc.began, BootLimits: map[string]policy.Limit{}}
	if err := json.Unmarshal(ready.Site, info); err != nil {
		proc.stop()
		return fmt.Errorf("read the site's settings: %w", err)
	}
	for handler, pair := range ready.BootLimits {
		info.BootLimits[handler] = policy.ReadLimit(pair)
	}
	proc.info, proc.version, proc.pingedAt = info, fmt.Sprint(info.PluginVersion, info.Constants, info.BootLimits), time.Now()
	return nil
}

const checkPHP = "check that --php is the PHP CLI, 8.2 or later"

func cannotRun(err error) error {
	return advice.With(fmt.Errorf("cannot run PHP: %w", err), "install the PHP CLI (on Debian, php-cli) or give --php its path")
}

func explainBoot(opts Options, death *deathError) error {
	printed := ""
	if death.Trace != "" {
		printed = fmt.Sprintf(" (it printed %.400q)", death.Trace)
	}
	switch {
	case death.interruption != nil:
		return fmt.Errorf("the site failed to boot: %w%s", death.interruption, printed)
	case death.Class == diedClass:
		return advice.With(fmt.Errorf("%s ended before the site had booted: %s%s", opts.PHP, death.Message, printed), cmp.Or(death.fix, checkPHP))
	case death.Class == exitedClass:
		return advice.With(errors.New(death.Message+printed), death.fix)
	}
	return advice.With(errors.New(death.Message), death.fix)
}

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
