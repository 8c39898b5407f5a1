package bridge

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/options"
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

func cannotRun(err error) error {
	return fmt.Errorf("cannot run PHP: %w; install the PHP CLI (on Debian, php-cli) or give --php its path", err)
}

func explainBoot(opts options.Bridge, death *deathError) error {
	printed := ""
	if death.Trace != "" {
		printed = fmt.Sprintf(" (it printed %.400q)", death.Trace)
	}
	switch {
	case death.interruption != nil:
		return fmt.Errorf("the site failed to boot: %w%s", death.interruption, printed)
	case death.Class == diedClass:
		return fmt.Errorf("%s ended before the site had booted: %s%s; check that --php is the PHP CLI, 8.2 or later",
			opts.PHP, death.Message, printed)
	case death.Class == exitedClass:
		return errors.New(death.Message + printed)
	}
	return errors.New(death.Message)
}
