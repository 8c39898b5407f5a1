package queue

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Claim implements engine.Source.
func (s *Source) Claim(room func() engine.Room) (engine.Batch, error) {
	batch, err := s.poll(room)
	batch.Alone = s.isolation.isOn()
	batch.NeedsSlot = batch.NeedsSlot || (s.waitsForPHP && room().Own == 0)
	batch.Busy = s.waitsForPHP || !s.claimed.allSettled() || s.engineTasks.Load() > 0 ||
		(!s.backlog.Empty() && (len(s.catalog.unanswered) > 0 || s.admission.Contended()))
	return batch, err
}

// poll says when a round is due, and claim.go is the round.
func (s *Source) poll(room func() engine.Room) (engine.Batch, error) {
	if s.Mode == Recover && !s.hasRecovered {
		s.hasRecovered = true
		return engine.Batch{}, s.recoverOnce(s.claiming)
	}
	if s.collectSettled() {
		s.idleUntil, s.confirming = time.Time{}, false
	}
	quiet := room().Empty && s.claimed.allSettled()
	if owed := s.nextCallbacks(); owed != nil {
		return engine.Batch{Tasks: []engine.Task{&callbackTask{source: s, owed: owed}}}, nil
	}
	if s.Mode == Once && s.attempts.Load() > 0 && quiet {
		return engine.Batch{Done: true, Wait: pollInterval}, nil
	}
	if s.waitsForPHP && room().PHP > 0 {
		s.idleUntil, s.waitsForPHP = time.Time{}, false
	}
	if wait := time.Until(s.idleUntil); wait > 0 && (!quiet || !s.endsWhenQuiet) {
		return engine.Batch{Wait: wait}, nil
	}
	s.idleUntil, s.endsWhenQuiet = time.Time{}, false
	if s.mustWait(quiet, room().Own > 0) {
		return engine.Batch{Wait: pollInterval}, nil
	}

	var batch engine.Batch
	err := s.health.claims.try(func() (err error) {
		batch, err = s.tryRound(room, quiet)
		return err
	})
	if database.IsConflict(err) {
		s.delays.Reset() // or a node of Galera that has lost a few times would leave its queues waiting
	}
	if err != nil {
		batch.Wait = s.delays.NextBackOff()
		s.idleUntil = time.Now().Add(batch.Wait)
		s.health.noteDatabase(err, batch.Wait)
	}
	siteErr := s.catalog.siteFailure
	s.catalog.siteFailure = nil
	if siteErr != nil && s.Mode != Forever {
		return batch, siteErr
	} else if siteErr != nil {
		s.health.report("PHP jobs wait until the site can be started", siteErr)
	}
	return batch, nil
}

// mustWait reports whether no job may be claimed now, although there is room.
func (s *Source) mustWait(quiet, hasTasks bool) bool {
	if s.isolation.mustWait(quiet) || (s.PHP != nil && s.PHP.InMaintenance()) {
		s.endSupply()
		return true
	}
	return s.claimed.unwritten() > s.Slots+2*batchJobs || (s.Slots == 1 && (hasTasks || (!s.claimed.allSettled() && !s.mayOverlap())))
}

// mayOverlap reports that a worker with one slot may claim although results are not yet written, since they cannot decide which job is next.
func (s *Source) mayOverlap() bool {
	may := s.Mode != Once
	s.claimed.each(func(j *job) {
		switch {
		case !j.hasReturned.Load():
			may = may && j.affectsNoOther.Load() && !s.backlog.HasDependents()
		case s.lastWasAwaited: // and what waits for it, such as a batch's callback, may wait for this one too
			s.endSupply()
			may = false
		}
	})
	return may
}

// tryRound does not end with the claiming: a claim that is under way must finish, or its rows would be stranded.
func (s *Source) tryRound(room func() engine.Room, quiet bool) (engine.Batch, error) {
	ctx, cancel := context.WithTimeout(s.running, patience)
	defer cancel()
	if !s.Fleet.MayClaim() {
		return engine.Batch{}, fmt.Errorf("this worker's heartbeat does not reach the database: %w", s.health.beats.cause())
	}
	if s.Slots == 1 && (len(s.settled) > 0 || !quiet) {
		s.backlog.Forget(serialRereads)
	}
	if err := s.learnFromSettled(ctx); err != nil {
		return engine.Batch{}, err
	}
	if adopted, err := s.adoptCallbacks(ctx); adopted || err != nil {
		return engine.Batch{}, err
	}
	r := &round{Source: s, ctx: ctx, measureRoom: room, quiet: quiet}
	err := r.run()
	for _, j := range s.freed {
		j.leaveLine() // the round has seen the place that it freed
	}
	if s.freed = nil; err != nil {
		s.endSupply()
		return engine.Batch{}, err
	}
	s.recorder.hasBacklog.Store(!r.exhausted)
	// The next job finds the last one's row as it would under the plugin's worker, unless that waits for its process.
	for s.Slots == 1 && len(r.batch.Tasks) > 0 && s.claimed.unwritten() > 1+int(s.claimed.overruns.Load()) && ctx.Err() == nil {
		select {
		case <-s.recorder.wrote:
			s.collectSettled()
		case <-ctx.Done():
		}
	}
	// Reads go on working on a server that has turned read-only, so it takes a whole round to show that all is well.
	if len(r.batch.Tasks) > 0 || r.exhausted {
		s.delays.Reset()
		if s.health.logged.Forget(databaseTrouble) {
			s.Log.Info("the database is back")
		}
	}
	if r.exhausted {
		s.rest(&r.batch, quiet)
	}
	return r.batch, nil
}

// rest says when to look again after a round that has seen every job.
func (s *Source) rest(batch *engine.Batch, quiet bool) {
	mayEnd := s.Mode != Forever && len(batch.Tasks) == 0
	switch {
	case s.backlog.Empty():
		batch.Wait = pollInterval // the limiter has had no round, and still speaks of jobs that are gone
	case len(s.catalog.unanswered) > 0:
		batch.Wait, mayEnd = s.admission.NextChance(linger), false
	case s.admission.Contended():
		batch.Wait, mayEnd = time.Millisecond+rand.N(linger), false
	default:
		batch.Wait, mayEnd = s.admission.NextChance(pollInterval), mayEnd && !s.admission.ProbeIsNear()
	}

	switch {
	case !mayEnd || !quiet:
		s.idleUntil, s.endsWhenQuiet = time.Now().Add(batch.Wait), mayEnd
	case s.confirming:
		batch.Done = true
	default:
		batch.Wait, s.confirming = 0, true
		s.backlog.Forget(math.MaxInt)
		s.admission.Invalidate()
		s.callbacks.lookedAt = time.Time{}
	}
}

// collectSettled lets go of the jobs whose results have been written, and reports whether there were any.
func (s *Source) collectSettled() bool {
	settled, freed := s.recorder.takeWritten()
	for _, j := range freed {
		s.admission.Return(j.decision)
	}
	s.freed = append(s.freed, freed...)
	for _, j := range settled {
		s.claimed.remove(j)
		s.dropSupply(j)
		s.admission.End(j.decision)
		if ending := &j.ending; !ending.Applied || !ending.Event.EndsJob() {
			s.backlog.Expect(j.row.Lane, j.ID, ending.Delay)
		}
		if j.ending.Err != nil {
			s.catalog.siteFailed(j.ending.Err)
		}
	}
	s.settled = append(s.settled, settled...)
	return len(settled)+len(freed) > 0
}

// learnFromSettled stores the limits that finished jobs have shown, and finds the jobs that waited for them.
func (s *Source) learnFromSettled(ctx context.Context) error {
	maps.DeleteFunc(s.redescribed, func(_ int64, j *job) bool { return !j.ending.Described.IsCurrent(j.Since) })
	var completed []int64
	for _, j := range s.settled {
		if j.ending.Event == rows.Completed || j.ending.Event == rows.LeftToEngine {
			completed = append(completed, j.ID)
		}
		if described := j.ending.Described; described != nil {
			s.redescribed[j.ID] = j
			if err := s.catalog.learn(ctx, *described); err != nil {
				return err
			}
		}
		if !j.middlewareLimit.IsZero() {
			if err := s.admission.Carry(ctx, j.Handler.Name, rows.FromMiddleware, j.middlewareLimit); err != nil {
				return err
			}
		}
	}
	if s.rereadWanted.Swap(false) {
		s.backlog.Forget(math.MaxInt)
	}
	if err := s.backlog.Unblock(ctx, completed); err != nil {
		return err
	}
	s.settled = nil
	return nil
}
