package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

const bootTimeout = 2 * time.Minute

// booted is what a process says when it is ready.
type booted struct {
	info   site.Info
	limits map[string]policy.Limit
	code   site.Code
	// at is its end.
	began, at time.Time
}

// boot starts a process and waits for its word that the site is up. An exit status would prove nothing:
// WordPress exits with 0 when it cannot reach its database.
func boot(ctx context.Context, opts options.Bridge) (*process, booted, error) {
	began := time.Now()
	p, err := startProcess(opts)
	if err != nil {
		return nil, booted{}, cannotRun(err)
	}
	ready, death := p.ask(ctx, bootTimeout, request{Path: opts.Path, URL: opts.URL, SettingsOnly: opts.SettingsOnly, MayBeInactive: opts.MayBeInactive})
	if death != nil {
		p.stop()
		return nil, booted{}, explainBoot(opts, death, p.output.last())
	}

	result := booted{info: site.Info{Constants: site.DefaultConstants()}, limits: map[string]policy.Limit{}, began: began, at: time.Now()}
	if err := json.Unmarshal(ready.Site, &result.info); err != nil {
		p.stop()
		return nil, booted{}, fmt.Errorf("read the site's settings: %w", err)
	}
	for handler, pair := range ready.BootLimits {
		result.limits[handler] = policy.ReadLimit(pair)
	}
	result.code = ready.Code
	p.setLifetime(result)
	return p, result, nil
}

func cannotRun(err error) error {
	return fmt.Errorf("cannot run PHP: %w; install the PHP CLI (on Debian, php-cli) or give --php its path", err)
}

func explainBoot(opts options.Bridge, death *deathError, printed string) error {
	if printed != "" {
		printed = fmt.Sprintf(" (it printed %.400q)", printed)
	}
	switch {
	case death.interruption != nil:
		return fmt.Errorf("the site failed to boot: %w%s", death.interruption, printed)
	case death.Class == `QueuetyWorker\ProcessDied`:
		return fmt.Errorf("%s ended before the site had booted: %s%s; check that --php is the PHP CLI, 8.2 or later",
			opts.PHP, death.Message, printed)
	case death.Class == `QueuetyWorker\Exited`:
		return errors.New(death.Message + printed)
	}
	return errors.New(death.Message)
}
