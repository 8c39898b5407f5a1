package worker

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

var staleFailure = attempt.Failure{Message: "Stale: worker died without completing.", Class: "RuntimeException"}

// recoverOnce is the command recover. If any of our workers looks dead, it first waits out the grace period.
func (w *worker) recoverOnce(ctx context.Context) (int, error) {
	recovered, doubtful, err := w.recoverStale(ctx)
	if err != nil {
		return recovered, err
	}
	dead, err := w.store.DeadWorkers(ctx)
	if err == nil && (doubtful || len(dead) > 0) {
		w.log.Info("waiting to see whether a silent worker reports back", "for", rows.Grace)
		for ctx.Err() == nil && !w.steadiness.mayJudge() {
			time.Sleep(beatInterval / 10)
		}
		var orphans int
		orphans, err = w.recoverOrphans(ctx)
		recovered += orphans
	}
	if err == nil {
		_, err = w.adoptCallbacks(ctx)
	}
	return recovered, err
}

// recoverOrphans settles the jobs of those of our workers that have died.
func (w *worker) recoverOrphans(ctx context.Context) (recovered int, err error) {
	if !w.steadiness.mayJudge() {
		return 0, nil
	}
	dead, err := w.store.DeadWorkers(ctx)
	if err != nil {
		return 0, err
	}
	for _, id := range dead {
		if id == w.self.ID {
			continue
		}
		orphans, err := w.store.Orphans(ctx, id)
		if err != nil {
			return recovered, err
		}
		for _, chunk := range recoveryBatches(orphans) {
			// The database may have hung while we read, and then everybody looks dead.
			if !w.steadiness.mayJudge() {
				return recovered, nil
			}
			write := &rows.Write{DeadWorker: id}
			for _, orphan := range chunk {
				write.Entries = append(write.Entries, orphanEntry(orphan, len(orphans) == 1))
			}
			count, err := w.writeRecovery(ctx, write)
			if recovered += count; err != nil {
				return recovered, err
			}
		}
		if !w.steadiness.mayJudge() {
			break
		}
		if err := w.store.Dismiss(ctx, id); err != nil {
			return recovered, err
		}
	}
	return recovered, nil
}

// recoveryBatches puts the short batch first. Were a single job left for last, a worker that looked
// between two batches would think that it had been alone in its worker, and might bury it.
func recoveryBatches(orphans []rows.Orphan) [][]rows.Orphan {
	batches := slices.Collect(slices.Chunk(orphans, largestBatch))
	slices.Reverse(batches)
	return batches
}

// orphanEntry buries a job only if it had started and was alone in its worker. Any other may be innocent of the death.
func orphanEntry(orphan rows.Orphan, alone bool) *rows.Entry {
	job := orphan.Job
	switch {
	case !orphan.Started:
		return &rows.Entry{Event: rows.HandedBack, Job: job}
	case !job.IsLast():
		return &rows.Entry{Event: rows.Abandoned, Job: job, Delay: job.RetryDelay}
	case !alone:
		return &rows.Entry{Event: rows.Snoozed, Job: job, Note: "Its worker died while running other jobs too, so this attempt is not counted."}
	}
	return &rows.Entry{Event: rows.Forsaken, Job: job, Failure: staleFailure, OwesBurial: orphan.OwesBurial}
}

// recoverStale settles the jobs of the plugin's workers that have died, by the plugin's own test: the age of the claim.
// It also reports whether any old claim is that of one of our workers, which is for its heartbeat to decide.
func (w *worker) recoverStale(ctx context.Context) (recovered int, doubtful bool, err error) {
	for after := int64(0); ; {
		ids, err := w.store.Stale(ctx, policy.Seconds(w.opts.Constants.StaleTimeout), after)
		if err != nil || len(ids) == 0 {
			return recovered, doubtful, err
		}
		after = ids[len(ids)-1]

		entries, anyOurs, err := w.staleEntries(ctx, ids)
		if doubtful = doubtful || anyOurs; err != nil {
			return recovered, doubtful, err
		}
		count, err := w.writeRecovery(ctx, &rows.Write{Entries: entries})
		if recovered += count; err != nil {
			return recovered, doubtful, err
		}
	}
}

// staleEntries decides the fate of those of the jobs whose settings this worker can know.
func (w *worker) staleEntries(ctx context.Context, ids []int64) (entries []*rows.Entry, anyOurs bool, err error) {
	servedInGo, err := w.store.GoHandlers(ctx)
	if err != nil {
		return nil, false, err
	}
	claim, err := w.store.BeginClaim(ctx)
	if err != nil {
		return nil, false, err
	}
	defer claim.Close()
	locked, err := claim.LockStale(ctx, ids, policy.Seconds(w.opts.Constants.StaleTimeout))
	if err != nil {
		return nil, false, err
	}

	for _, id := range ids {
		row := locked[id]
		if row == nil || row.Owned {
			anyOurs = anyOurs || row != nil
			continue
		}
		var runner attempt.Runner = w.opts.Site
		if slices.Contains(w.opts.GoHandlers, row.Need.Handler) {
			runner = w.opts.Go
		} else if w.opts.Site == nil || servedInGo[row.Need.Handler] {
			continue
		}
		described, err := runner.Describe(ctx, row.Need.Handler)
		if err != nil {
			return nil, false, err
		}
		ready, err := prepare(ctx, claim, row, row.Attempts, described, w.opts.Constants)
		if err != nil {
			return nil, false, err
		}
		ready.job.Payload = nil
		entries = append(entries, orphanEntry(rows.Orphan{Job: ready.job, Started: true, OwesBurial: ready.job.OwesBurialIfForsaken()}, true))
	}
	return entries, anyOurs, nil
}

// writeRecovery returns how many jobs it settled. It tries once: after an outage, the verdicts must be made anew.
// The callbacks that it gives rise to are left for any worker with PHP.
func (w *worker) writeRecovery(ctx context.Context, write *rows.Write) (recovered int, err error) {
	if len(write.Entries) == 0 {
		return 0, nil
	}
	if err := w.store.Record(ctx, write); err != nil {
		return 0, err
	}
	w.recorder.webhooks.Announce(write)
	buried := 0
	for _, entry := range write.Entries {
		if entry.Applied {
			recovered++
		}
		if entry.Applied && entry.Event == rows.Forsaken {
			buried++
		}
		if w.store.Lacking != nil && w.opts.Site != nil {
			w.runCallbacks(entry.Callbacks) // there is no table to leave them in
		}
	}
	if recovered > 0 {
		w.log.Warn("recovered the jobs of a dead worker", "jobs", recovered, "buried", buried)
		w.rereadWanted.Store(true)
	}
	return recovered, nil
}
