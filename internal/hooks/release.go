package hooks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// LostFailure is that of a run whose worker has died.
var LostFailure = attempt.Failure{Class: `QueuetyWorker\WorkerDied`, Message: "Its worker died, or lost the database, before it had ended."}

// release ends a claim that has no task. It needs the mutex, and closes the channel when it is done.
// It outlasts any outage, but a stop only briefly: another worker then inherits the claim.
func (s *Source) release(c *Claim) <-chan struct{} {
	c.isOver, c.isReleasing = true, true
	done := make(chan struct{})
	s.releases.Go(func() {
		defer close(done)
		ctx, cancel := timing.Outlast(s.claiming, patience)
		defer cancel()
		err := s.keepTrying(ctx, func() error { return s.scheduler.Release(ctx, c) })
		// This comes before the line is free, or the next claim would overtake them.
		s.mu.Lock()
		c.putBack()
		s.mu.Unlock()
		if err == nil {
			s.recordRelease(c)
			err = s.keepTrying(ctx, func() error { return s.recorder.write(ctx) })
		}
		if err != nil {
			s.Fleet.Stay()
			s.Log.Warn("some "+string(s.kind)+"s stay claimed until the next worker settles them", "error", err)
		}

		s.mu.Lock()
		defer s.mu.Unlock()
		s.claims = slices.DeleteFunc(s.claims, func(other *Claim) bool { return other == c })
		s.ended, s.roundAt = append(s.ended, c.decision), time.Time{}
		if c.IsInherited || slices.ContainsFunc(c.Ended, func(run *Run) bool { return len(run.backlog.entries) == 0 }) {
			timing.Wake(s.lookNow)
		}
		s.wake()
	})
	return done
}

func (s *Source) keepTrying(ctx context.Context, try func() error) (err error) {
	err = ctx.Err()
	timing.Until(ctx, writeInterval, func() bool {
		if err = try(); !database.IsConflict(err) {
			s.report(releasing, err)
		}
		return err == nil
	})
	return err
}

func (s *Source) recordRelease(c *Claim) {
	for _, run := range c.Ended {
		if c.IsInherited {
			run.Token, run.Kind, run.Claim, run.Attempt = cmp.Or(run.Token, database.RandomID()), s.kind, c.Token, max(run.Attempt, 1)
			run.EndedAt = time.Now()
			run.StartedAt = cmp.Or(run.StartedAt, run.EndedAt)
			s.recordEnd(run, c.rules.For(run.Hook))
		}
	}
	if len(c.charges) > 0 {
		s.recorder.addCharges(admission.Charged{Token: c.Token, Charges: c.charges})
	}
	s.recorder.addClaim(c)
}

// releaseIdle ends the claims that have waited too long for a slot, and at a stop all that have no task.
func (s *Source) releaseIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.claims {
		if !c.hasTask && !c.isReleasing && (time.Since(c.madeAt) > claimLife || s.claiming.Err() != nil) {
			s.release(c)
		}
	}
}

func (s *Source) tidy(ctx context.Context) {
	s.releaseIdle()
	s.warn(ctx, s.recorder.write(ctx))
}

// upkeep does what can wait for a second.
func (s *Source) upkeep(ctx context.Context) {
	s.warn(ctx, cmp.Or(s.missing.forgetFound(ctx), s.liftBrokenHolds(ctx)))
	if s.logged.Allows("recover", 2*lookInterval) && s.claiming.Err() == nil {
		s.warn(ctx, s.recover(ctx))
	}
	if s.logged.Allows("trim", time.Minute) {
		s.warn(ctx, s.recorder.trim(ctx))
		if !s.HasQueue {
			s.warn(ctx, admission.PruneQuotas(ctx, s.DB))
		}
	}
}

// recover settles the claims of dead workers.
func (s *Source) recover(ctx context.Context) error {
	s.recovering.Lock()
	defer s.recovering.Unlock()
	strays, owners, err := strayClaims(ctx, s.DB, s.kind, s.Fleet.ID)
	hasDead, suspects := false, map[int64]bool{}
	for i := 0; err == nil && i < len(strays); i++ {
		c, isOwn := strays[i], owners[i] == s.Fleet.ID
		switch {
		case isOwn && s.holds(c.Token):
		case isOwn && !s.suspects[c.Token]:
			suspects[c.Token] = true // it may just have been made, or released
		case isOwn || s.Fleet.MayJudge():
			err = s.inherit(ctx, c, owners[i])
		default:
			hasDead = true
		}
	}
	s.mu.Lock()
	s.suspects, s.hasDeadClaims = suspects, hasDead
	s.mu.Unlock()
	if err != nil || s.HasQueue || !s.Fleet.MayJudge() {
		return err
	}
	dead, err := fleet.DeadWorkers(ctx, s.DB)
	for _, id := range dead {
		err = cmp.Or(err, fleet.Dismiss(ctx, s.DB, id), admission.SpendAbandoned(ctx, s.DB, 0, nil))
	}
	return err
}

func (s *Source) holds(token int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.claims, func(c *Claim) bool { return c.Token == token })
}

func (s *Source) inherit(ctx context.Context, c *Claim, owner int64) (err error) {
	if c.rules, err = admission.ReadHookRules(ctx, s.DB); err != nil {
		return err
	}
	isOurs, err := inherit(ctx, s.DB, c, owner, s.Fleet.ID)
	if isOurs {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.claims = append(s.claims, c)
		s.release(c)
	}
	return err
}
