package queue

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/timing"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// listener is what the fleet was last told of the site's listening for burials.
type listener struct {
	listens bool
	notedAt time.Time
	// isCleared reports that the table has since been found empty. Without a listener, it is then left alone.
	isCleared bool
}

// fireBurialHooks tells the site of the stored burials until none is left or ctx ends. It goes one by one and takes no slot,
// so that a slow listener holds up no job. Only one goroutine at a time may call it.
func (s *Source) fireBurialHooks(ctx context.Context) {
	listens := s.info().HasBurialListener
	if listens != s.listener.listens || time.Since(s.listener.notedAt) >= tidyInterval {
		s.noteListener(ctx)
	}
	if !listens && s.listener.isCleared {
		return
	}
	for more := true; more && ctx.Err() == nil && !s.PHP.InMaintenance(); {
		var burials []attempt.Burial
		s.runUpkeep(ctx, "look for burials", func(ctx context.Context) error {
			taken, err := s.Store.takeBurials(ctx, s.Fleet.ID)
			if err == nil {
				burials, s.listener.isCleared = taken, len(taken) == 0
			}
			return err
		})
		more = len(burials) > 0 && s.tellSite(ctx, burials)
	}
}

func (s *Source) noteListener(ctx context.Context) {
	s.listener = listener{listens: s.info().HasBurialListener, notedAt: time.Now()}
	s.runUpkeep(ctx, "fire "+attempt.BurialHook, func(ctx context.Context) error { return s.Store.NoteBurialListener(ctx, s.listener.listens) })
}

// tellSite reports whether it got through all the burials. A hook that has begun is left to finish, like a job.
func (s *Source) tellSite(ctx context.Context, burials []attempt.Burial) bool {
	s.engineTasks.Add(1)
	defer s.engineTasks.Add(-1)
	var left atomic.Int64
	defer left.Store(0)
	backlog := attempt.Backlog{Since: time.Now(), More: func() bool { return left.Load() > 0 }}
	for i, burial := range burials {
		left.Store(int64(len(burials) - i - 1))
		if ctx.Err() != nil || s.PHP.InMaintenance() || !s.Fleet.MayClaim() {
			return false
		}
		if err := s.fireBurialHook(burial, backlog); err != nil {
			s.health.report(attempt.BurialHook+" waits", err)
			timing.Sleep(s.claiming, siteBackoff)
			return false
		}
	}
	return true
}

func (s *Source) fireBurialHook(burial attempt.Burial, backlog attempt.Backlog) error {
	stored, err := s.Store.buriedPayload(s.running, burial)
	if err != nil {
		return err
	}
	payload, _ := jobs.DecodePayload(stored) // it may be the very cause of the burial
	if err := s.PHP.FireBurialHook(s.running, burial, payload, backlog); err != nil {
		return err
	}
	return s.markDone("worker_burials", burial.ID)
}

// lookForListener has the site booted for a burial that no PHP process has had a part in, since it may have gained a listener.
func (j *job) lookForListener(ctx context.Context) {
	php := j.source.PHP
	if php == nil || php.Info().HasBurialListener || php.Info().BootBegan.After(j.Since) || php.BootError() != nil || php.InMaintenance() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, serialDescribePatience)
	defer cancel()
	_, _ = php.DescribeSince(ctx, j.Handler.Name, j.Since) // the burial does not wait for a site that is broken
}
