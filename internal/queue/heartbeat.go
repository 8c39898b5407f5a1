package queue

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// Heartbeat implements engine.Source. It shares its connection with nothing that could wait for a job's row.
func (s *Source) Heartbeat(ctx context.Context) error {
	trying, cancel := context.WithTimeout(ctx, 2*engine.HeartbeatInterval)
	defer cancel()
	timing.Until(trying, retryInterval, func() bool { return s.beat(trying) == nil || s.hasGivenUp() })
	if !s.lease.mayClaim() && ctx.Err() == nil {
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
	return s.health.beats.try(func() error {
		sentAt := time.Now()
		unbroken, err := fleet.Beat(ctx, s.Store.DB, s.self)
		s.lease.note(sentAt, err == nil, unbroken)
		return err
	})
}

// lease is for how long the fleet has heard from this worker without a break.
type lease struct {
	mu sync.Mutex
	// since is the first of the beats that have all arrived and been kept, and last the latest.
	since, last time.Time
	// silentUntil is the end of the latest silence that could have been taken for death.
	silentUntil time.Time
	// arrived is the result of the last beat.
	arrived bool
}

// note takes the time at which a beat was sent, and what came of it.
func (l *lease) note(sentAt time.Time, arrived, unbroken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.last) > fleet.Grace/2 {
		l.silentUntil, unbroken = time.Now(), false
	}
	if !unbroken {
		l.since = time.Time{}
	}
	l.arrived = arrived
	if arrived {
		l.since, l.last = cmp.Or(l.since, time.Now()), sentAt
	}
}

func (l *lease) reachesDatabase() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.arrived
}

// mayClaim reports whether the others are sure to take this worker for alive for a while yet.
func (l *lease) mayClaim() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.last) < fleet.Grace/2
}

// covers reports whether nobody can have taken this worker for dead since a claim was made.
func (l *lease) covers(claimedAt time.Time) bool {
	if time.Since(claimedAt) <= fleet.Grace/2 {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.silentUntil.Before(claimedAt) && time.Since(l.last) < fleet.Grace/2
}

// mayJudge reports whether the others have had a whole grace period in which they could have reported, as we did.
// Without this, the first worker back after an outage or a restore would take all the others for dead.
func (l *lease) mayJudge() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.since.IsZero() && time.Since(l.last) <= 2*engine.HeartbeatInterval && l.last.Sub(l.since) >= fleet.Grace
}
