package actions

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const (
	// purgeBatch old actions of each status are deleted at a time, unless the site sets a number.
	purgeBatch = 500
	// A purge rests for purgeRest times as long as it has worked.
	purgeRest = 3
	// usualPurge is what its own runner deletes. A purge that finds fewer has caught up.
	usualPurge = 20
)

// keeper is the state of the upkeep.
type keeper struct {
	// purgeAt is when the next old actions are deleted, or nil while none are known.
	purgeAt atomic.Pointer[time.Time]
	tried   timing.Throttle
}

func (s *scheduler) Upkeep(ctx context.Context) error {
	site := s.setup.Load()
	if site == nil {
		return nil
	}
	return cmp.Or(s.holdOtherRunners(ctx, site), s.tend(ctx, site))
}

// tend does the part that needs PHP.
func (s *scheduler) tend(ctx context.Context, site *setup) (err error) {
	interval := askInterval
	if site.Absent || s.isInDoubt.Load() {
		interval = mendInterval
	}
	switch purgeAt := s.keeper.purgeAt.Load(); {
	case s.PHP.InMaintenance():
	case time.Since(site.askedAt) > interval && s.keeper.tried.Allows("ask", mendInterval):
		if site, err = s.askSetup(ctx); err == nil {
			err = s.clean(ctx, site)
		}
	case purgeAt != nil && time.Now().After(*purgeAt):
		err = s.purge(ctx, site, true)
	}
	return err
}

// clean does what its own runner does before it claims.
func (s *scheduler) clean(ctx context.Context, site *setup) error {
	if site.Absent {
		return nil
	}
	cleanup := call("clean", nil)
	cleanup.Since = site.askedAt
	if err := hooks.Ask(ctx, s.PHP, cleanup, new(any)); err != nil {
		return fmt.Errorf("run Action Scheduler's cleanup: %w", err)
	}
	return s.purge(ctx, site, false)
}

// purge deletes a batch of old actions. The first of a minute only finds out whether there are many.
func (s *scheduler) purge(ctx context.Context, site *setup, hasBacklog bool) error {
	deletion := call("purge", map[string]any{"most": usualPurge})
	if deletion.Since, deletion.Polls = site.askedAt, hasBacklog; hasBacklog {
		deletion.Args["most"] = purgeBatch
	}
	s.keeper.purgeAt.Store(nil)
	began, deleted := time.Now(), 0
	if err := hooks.Ask(ctx, s.PHP, deletion, &deleted); err != nil {
		return fmt.Errorf("delete old actions: %w", err)
	}
	if deleted >= usualPurge {
		s.keeper.purgeAt.Store(new(time.Now().Add(purgeRest * time.Since(began))))
	}
	return nil
}
