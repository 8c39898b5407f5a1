package hooks

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// contendedWait is how soon a round follows one that found the fleet's lock taken.
const contendedWait = 5 * time.Millisecond

// claimState is the part of a claim that no scheduler needs. The source's mutex guards it.
type claimState struct {
	need rows.Need
	// charges are those of its only run, until that has begun.
	charges  []rows.Charge
	decision admission.Decision
	hasRetry bool
	madeAt   time.Time
	// hasTask reports that the engine has its next run, which is of that hook.
	hasTask   bool
	hook      string
	taskBegan time.Time
	// isOver reports that it starts no more runs.
	isOver, isReleasing bool
	// rules are for the runs of one that is inherited.
	rules admission.HookRules
}

// Claim implements engine.Source.
func (s *Source) Claim(room func() engine.Room) (engine.Batch, error) {
	batch, err := s.claim(room)
	if !s.Flush || err != nil || !batch.Done {
		return batch, err
	}
	// Whatever has run may have scheduled something, so a flush looks once more when all is quiet.
	s.look()
	s.warn(s.claiming, s.recover(s.claiming))
	return s.claim(room)
}

func (s *Source) claim(room func() engine.Room) (batch engine.Batch, err error) {
	batch.Kind = string(s.kind)
	inMaintenance, idle := s.PHP.InMaintenance(), room().IdleForPHP()
	s.mu.Lock()
	isResting := inMaintenance || time.Now().Before(s.restUntil) || !s.Fleet.MayClaim()
	for _, c := range s.claims {
		if isResting || c.hasTask || c.isOver || time.Since(c.madeAt) > claimLife {
			continue
		}
		if batch.NeedsSlot = len(batch.Tasks) == idle; !batch.NeedsSlot {
			batch.Tasks = append(batch.Tasks, s.newTask(c))
		}
	}
	idle -= len(batch.Tasks)
	needsRound := !isResting && (time.Now().After(s.roundAt) || (s.wantsSlot && idle > 0))
	if isResting {
		s.noteRest(inMaintenance)
	}
	s.mu.Unlock()

	var claims []*Claim
	if needsRound {
		claims, err = s.round(idle)
		s.report(claiming, err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range claims {
		batch.Tasks = append(batch.Tasks, s.newTask(c))
	}
	if batch.Wait = lookInterval; !isResting {
		batch.Wait, batch.NeedsSlot = max(time.Until(s.roundAt), time.Millisecond), batch.NeedsSlot || s.wantsSlot
	}
	batch.Busy = len(s.claims)+s.unended > 0 || s.hasDeadClaims || !s.hasLooked.Load()
	if !s.Flush {
		return batch, nil
	}
	batch.Done = !batch.Busy && !isResting && !batch.NeedsSlot && !s.mayStartSoon() && room().Empty
	return batch, s.trouble()
}

func (s *Source) noteRest(inMaintenance bool) {
	subject := "the database"
	if inMaintenance {
		subject = maintenance
	} else if time.Now().Before(s.restUntil) {
		subject = s.restFor
	}
	for _, b := range s.agenda {
		if b.isStopped = true; b.waits.current != subject {
			b.waits.note(subject)
		}
	}
	s.roundAt = time.Time{}
}

// mayStartSoon reports work that waits for nothing but a round. WP-Cron's other runner is taken over from within seconds.
func (s *Source) mayStartSoon() bool {
	for _, b := range s.agenda {
		if len(b.entries) > 0 && (!b.isStopped || (b.waits.current == otherRunner && time.Since(b.waits.began) < 2*patience)) {
			return true
		}
	}
	return false
}

// round makes at most so many claims.
func (s *Source) round(most int) (claims []*Claim, err error) {
	s.mu.Lock()
	for _, decision := range s.ended {
		s.admission.End(decision)
	}
	if s.ended, s.wantsSlot, s.roundAt = nil, false, time.Now().Add(lookInterval); len(s.agenda) == 0 {
		s.mu.Unlock()
		return nil, nil
	}
	s.mu.Unlock()

	// It does not end with the claiming, since a commit that is cut off leaves in doubt what was claimed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.claiming), patience)
	defer cancel()
	if err := s.admission.BeginRound(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.rules = s.admission.HookRules()
	picked, wantsSlot := s.pick(most)
	s.mu.Unlock()

	isInDoubt := false
	if len(picked) > 0 {
		err = s.DB.Transact(ctx, func(tx *database.Tx) (err error) {
			claims, err = s.store(ctx, tx, picked)
			isInDoubt = err == nil
			return err
		})
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	wait := s.admission.NextChance(lookInterval)
	if s.admission.Contended() || database.IsConflict(err) || (err == nil && len(claims) < len(picked)) {
		wait = contendedWait
	}
	if next := time.Now().Add(wait); next.Before(s.roundAt) {
		s.roundAt = next
	}
	s.wantsSlot, s.rules = wantsSlot && err == nil, s.admission.HookRules()
	for _, c := range picked {
		if !slices.Contains(claims, c) || (err != nil && !isInDoubt) {
			c.putBack()
			continue
		}
		s.admission.Start(0, c.decision)
		if c.madeAt, s.claims = time.Now(), append(s.claims, c); err != nil {
			s.release(c)
		}
	}
	if database.IsConflict(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return claims, nil
}

// store makes those of the claims that the exact counts allow, and of whose runs any is still due.
func (s *Source) store(ctx context.Context, tx *database.Tx, picked []*Claim) (claims []*Claim, err error) {
	rules, edition := s.admission.HookRules(), s.admission.QuotaEdition()
	var needs []rows.Need
	var charges []rows.Charge
	for _, c := range picked {
		needs, charges = append(needs, c.need), append(charges, c.charges...)
	}
	if err := s.admission.Verify(ctx, tx, needs, nil, charges...); err != nil {
		return nil, err
	}
	if !slices.Equal(rules, s.admission.HookRules()) || edition != s.admission.QuotaEdition() {
		return nil, nil // they were picked under the old ones
	}
	for _, c := range picked {
		if c.decision = s.admission.Decide(c.need, c.charges...); len(c.decision.Waits) > 0 || s.hasStoppedRun(c) {
			continue
		}
		c.FreePlaces = s.admission.FreeGroupPlaces(c.need)
		if isMade, err := s.claimRuns(ctx, tx, c); err != nil {
			return nil, err
		} else if isMade {
			s.admission.Reserve(c.decision)
			claims = append(claims, c)
		}
	}
	return claims, storeClaims(ctx, tx, s.Fleet.ID, s.kind, claims)
}

// hasStoppedRun reports that a hook among its later runs has been held since it was picked.
func (s *Source) hasStoppedRun(c *Claim) bool {
	return slices.ContainsFunc(c.Unstarted, func(run *Run) bool {
		need := c.need
		need.Handler = run.Hook
		return run.Hook != c.need.Handler && len(s.admission.Decide(need).Waits) > 0
	})
}

func (s *Source) claimRuns(ctx context.Context, tx *database.Tx, c *Claim) (isMade bool, err error) {
	picked := slices.Clone(c.Unstarted)
	if c.hasRetry = picked[0].IsRetry(); c.hasRetry {
		if isDue, err := readRetry(ctx, tx, picked[0]); err != nil {
			return false, err
		} else if !isDue {
			c.Unstarted = nil
		}
	}
	if len(c.Unstarted) > 0 {
		err = s.scheduler.Claim(ctx, tx, c)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, ErrOtherRunner) {
		s.restLine(c.need.Group)
		return false, nil
	}
	for _, run := range picked {
		if !slices.Contains(c.Unstarted, run) {
			run.backlog.forget(run.item)
		}
	}
	return len(c.Unstarted) > 0, err
}

// restLine has all hooks of a line wait alike, so that none overtakes when another runner leaves.
func (s *Source) restLine(name string) {
	until := time.Now().Add(lookInterval)
	for _, b := range s.agenda {
		if need, _, _ := s.decide(b); need.Group == name && b.retryAt.Before(until) {
			b.retryAt = until
		}
	}
}

// putBack returns to the agenda what has not started.
func (c *Claim) putBack() {
	for _, run := range slices.Backward(c.Unstarted) {
		if run.backlog != nil {
			run.backlog.putBack(run.item)
		}
	}
}
