package queue

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// recoverOnce is the command recover. If any of our workers looks dead, it first waits out the grace period.
func (s *Source) recoverOnce(ctx context.Context) error {
	anyOurs, err := s.recoverStale(ctx)
	if err != nil {
		return err
	}
	dead, err := s.Store.DeadWorkers(ctx)
	if err != nil || (!anyOurs && len(dead) == 0) {
		return err
	}
	s.Log.Info("waiting to see whether a silent worker reports back", "for", fleet.Grace)
	timing.Until(ctx, retryInterval, s.Fleet.MayJudge)
	return s.recoverDeadWorkers(ctx, s.Fleet.MayJudge)
}

// recoverDeadWorkers settles the jobs of those of our workers that have died.
func (s *Source) recoverDeadWorkers(ctx context.Context, mayJudge func() bool) error {
	if !mayJudge() {
		return nil
	}
	dead, err := s.Store.DeadWorkers(ctx)
	if err != nil || len(dead) == 0 || slices.Contains(dead, s.Fleet.ID) {
		return err // if we look dead ourselves, the table has gone back in time
	}
	members, err := fleet.Members(ctx, s.Store.DB)
	if err != nil {
		return database.Wrap(err, "list the workers")
	}
	for _, id := range dead {
		onlyQueue := slices.ContainsFunc(members, func(m fleet.Member) bool { return m.ID == id && m.Abilities != nil && m.Abilities.OnlyQueue })
		orphans, err := s.Store.Orphans(ctx, id, nil)
		if err != nil {
			return err
		}
		for _, batch := range recoveryBatches(orphans) {
			// The database may have hung while we read, and then everybody looks dead.
			if !mayJudge() {
				return nil
			}
			write := rows.Write{DeadWorker: id}
			for _, orphan := range batch {
				// Any other worker may have had other sources' tasks beside the job, unless it ran in isolation.
				alone := len(orphans) == 1 && (onlyQueue || orphan.Crashes >= isolationCrashes)
				write.Entries = append(write.Entries, orphanEntry(orphan, alone))
			}
			if err := s.writeRecovery(ctx, write, "recovered the jobs of a dead worker"); err != nil {
				return err
			}
		}
		if !mayJudge() {
			break
		}
		if err := cmp.Or(fleet.Dismiss(ctx, s.Store.DB, id), s.spendAbandoned(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// recoveryBatches puts the short batch first. Were a single job left for last, a worker that looked
// between two batches would think that it had been alone in its worker, and might bury it.
func recoveryBatches(orphans []Orphan) [][]Orphan {
	batches := slices.Collect(slices.Chunk(orphans, batchJobs))
	slices.Reverse(batches)
	return batches
}

// orphanEntry buries a job only if it had started and was alone in its worker. Any other may be innocent of the death.
func orphanEntry(orphan Orphan, alone bool) *rows.Entry {
	job := orphan.Job
	switch {
	case orphan.Returned:
		return uncountedEntry(orphan, repeatedNote+"its worker died.")
	case !orphan.Started || (job.IsLast() && !alone):
		return uncountedEntry(orphan, "Its worker died while running other jobs too, so this attempt is not counted.")
	case !job.IsLast():
		return &rows.Entry{Event: rows.StaleRetried, Job: job, Result: attempt.Result{Delay: job.RetryDelay}}
	}
	failure := attempt.Failure{Message: "Stale: worker died without completing.", Class: "RuntimeException"}
	return &rows.Entry{Event: rows.StaleBuried, Job: job, Result: attempt.Result{Failure: failure}, OwesBurial: orphan.OwesBurial}
}

// uncountedEntry makes a job pending at once, with its attempt refunded. If that had started, its log says why.
func uncountedEntry(orphan Orphan, why string) *rows.Entry {
	if !orphan.Started {
		return &rows.Entry{Event: rows.HandedBack, Job: orphan.Job}
	}
	return &rows.Entry{Event: rows.Snoozed, Job: orphan.Job, Result: attempt.Result{Note: why}}
}

const restoredNote = "The database went back to an earlier state, so this attempt is not counted."

// recoverOwn hands back the claims that name this worker although it no longer holds them, which a restore or
// a failover leaves. One that only ended a moment ago is not touched, since a write needs the claim's token.
func (s *Source) recoverOwn(ctx context.Context) error {
	orphans, err := s.Store.Orphans(ctx, s.Fleet.ID, slices.Collect(maps.Keys(s.claimed.snapshot())))
	orphans = slices.DeleteFunc(orphans, func(orphan Orphan) bool { return s.claimed.has(orphan.Job.ID) })
	for _, batch := range recoveryBatches(orphans) {
		var write rows.Write
		for _, orphan := range batch {
			write.Entries = append(write.Entries, uncountedEntry(orphan, restoredNote))
		}
		if err := s.writeRecovery(ctx, write, "the database has gone back to an earlier state; its running jobs will run again"); err != nil {
			return err
		}
	}
	return cmp.Or(err, s.spendAbandoned(ctx))
}

// spendAbandoned leaves alone the charges without a job, which are those of this worker's other sources.
func (s *Source) spendAbandoned(ctx context.Context) error {
	return admission.SpendAbandoned(ctx, s.Store.DB, s.Fleet.ID, func(_, jobID int64) bool { return jobID != 0 && !s.claimed.has(jobID) })
}

// recoverStale settles the jobs of the plugin's workers that have died, by the plugin's own test: the age of the claim.
// It also reports whether any old claim is that of one of our workers, which is for its heartbeat to decide.
func (s *Source) recoverStale(ctx context.Context) (anyOurs bool, err error) {
	write := rows.Write{StaleAfter: new(policy.Seconds(s.info().Constants.StaleTimeout))}
	for after := int64(0); ; {
		stale, running, err := s.Store.stale(ctx, *write.StaleAfter, after)
		if err != nil || len(stale) == 0 {
			return anyOurs, err
		}
		after = stale[len(stale)-1]
		isOurs := func(id int64) bool { return running[id].token != 0 }
		anyOurs = anyOurs || slices.ContainsFunc(stale, isOurs)
		if write.Entries, err = s.staleEntries(ctx, slices.DeleteFunc(stale, isOurs)); err != nil {
			return anyOurs, err
		}
		if err := s.writeRecovery(ctx, write, "recovered the jobs of a dead worker"); err != nil {
			return anyOurs, err
		}
	}
}

// staleEntries decides the fate of those of the jobs whose settings this worker can know.
func (s *Source) staleEntries(ctx context.Context, ids []int64) (entries []*rows.Entry, err error) {
	servedInGo, err := fleet.GoHandlers(ctx, s.Store.DB)
	if err != nil {
		return nil, err
	}
	loaded, err := s.Store.Load(ctx, ids, "processing", false)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(loaded)) {
		j := &job{source: s, row: loaded[id], handler: &handler{runner: s.PHP}}
		name := j.row.Need.Handler
		if slices.Contains(s.GoHandlers, name) {
			j.handler.runner = s.Go
		} else if s.PHP == nil || servedInGo[name] {
			continue
		}
		if j.handler.Handler, err = j.handler.runner.Describe(ctx, name); err != nil {
			return nil, err
		}
		if err := j.prepare(ctx, j.row.Attempts); err != nil {
			return nil, err
		}
		j.Payload = nil
		entries = append(entries, orphanEntry(Orphan{Job: &j.Job, Started: true, OwesBurial: j.OwesBurialIfStale()}, true))
	}
	return entries, nil
}

// writeRecovery tries once: after an outage, the verdicts must be made anew.
// The callbacks that it gives rise to are left for any worker with PHP.
func (s *Source) writeRecovery(ctx context.Context, write rows.Write, news string) error {
	if len(write.Entries) == 0 {
		return nil
	}
	if err := s.write(write, func(write *rows.Write) error { return s.Store.Record(ctx, write) }); err != nil {
		return err
	}
	var recovered, buried int64
	for _, entry := range write.Entries {
		if entry.Applied {
			recovered++
		}
		if entry.Applied && entry.Event == rows.StaleBuried {
			buried++
		}
	}
	if recovered > 0 {
		s.Log.Warn(news, "jobs", recovered, "buried", buried)
		s.recovered.Add(recovered)
		s.rereadWanted.Store(true)
	}
	return nil
}
