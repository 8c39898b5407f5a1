package queue

import (
	"cmp"
	"context"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// Heartbeat implements engine.Source. It shares its connection with nothing that could wait for a job's row.
func (s *Source) Heartbeat(ctx context.Context) error {
	trying, cancel := context.WithTimeout(ctx, 2*engine.HeartbeatInterval)
	defer cancel()
	timing.Until(trying, retryInterval, func() bool { return s.beat(trying) == nil || s.hasGivenUp() })
	if !s.Fleet.MayClaim() && ctx.Err() == nil {
		s.health.report(databaseTrouble, s.health.beats.cause())
	}
	if s.hasGivenUp() {
		return fmt.Errorf("the database has failed for %s: %w", patience, cmp.Or(s.health.stalled(), errNoAnswer))
	}
	return nil
}

// hasGivenUp is never true of a source that waits for more jobs, which outlasts any outage.
func (s *Source) hasGivenUp() bool {
	return s.Mode != Forever && s.health.stalled() != nil
}

func (s *Source) beat(ctx context.Context) error {
	return s.health.beats.try(func() error { return s.Fleet.Beat(ctx) })
}
