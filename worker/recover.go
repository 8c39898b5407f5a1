package worker

import (
	"context"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/webhook"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// Recover retries or buries the jobs whose workers have died, and returns how many there were.
// It is of no use outside this module.
func Recover(ctx context.Context, store *wpdb.Store, opts options.Worker) (int, error) {
	webhooks := webhook.NewSender(opts.Log)
	defer webhooks.Drain(ctx)
	return recoverStale(ctx, store, newRecorder(store, webhooks, opts.Log, opts.Site != nil), opts)
}

func recoverStale(ctx context.Context, store *wpdb.Store, recorder *recorder, opts options.Worker) (recovered int, err error) {
	for after := int64(0); ; {
		ids, err := store.Stale(ctx, policy.Seconds(opts.Constants.StaleTimeout), after)
		if err != nil || len(ids) == 0 {
			return recovered, err
		}
		after = ids[len(ids)-1]

		write := &rows.Write{RunsCallbacks: opts.Site != nil}
		if write.Entries, err = staleEntries(ctx, store, opts, ids); err != nil {
			return recovered, err
		}
		if err := recorder.persist(ctx, write); err != nil {
			return recovered, err
		}
		for _, entry := range write.Entries {
			if entry.Applied {
				recovered++
				opts.Log.Warn("recovered the job of a dead worker", "job", entry.Job.ID, "handler", entry.Job.Handler.Name,
					"buried", entry.Event == rows.Forsaken)
			}
			if opts.Site != nil {
				runCallbacks(ctx, store, opts, entry.Callbacks)
			}
		}
	}
}

// staleEntries decides the fate of those of the jobs whose settings this worker can know.
func staleEntries(ctx context.Context, store *wpdb.Store, opts options.Worker, ids []int64) ([]*rows.Entry, error) {
	claim, err := store.BeginClaim(ctx)
	if err != nil {
		return nil, err
	}
	defer claim.Close()
	locked, err := claim.LockStale(ctx, ids, policy.Seconds(opts.Constants.StaleTimeout))
	if err != nil {
		return nil, err
	}

	var entries []*rows.Entry
	for _, id := range ids {
		row := locked[id]
		if row == nil {
			continue
		}
		var runner attempt.Runner = opts.Site
		if slices.Contains(opts.GoHandlers, row.Need.Handler) {
			runner = opts.Go
		} else if opts.Site == nil {
			continue
		}
		described, err := runner.Describe(ctx, row.Need.Handler)
		if err != nil {
			return nil, err
		}
		ready, err := prepare(ctx, claim, row, described, opts.Constants)
		if err != nil {
			return nil, err
		}
		ready.job.Attempt, ready.job.Payload = row.Attempts, nil
		entries = append(entries, staleEntry(ready.job, opts.Constants.RetryBackoff))
	}
	return entries, nil
}

func staleEntry(job *attempt.Job, siteBackoff string) *rows.Entry {
	if !job.IsLast() {
		return &rows.Entry{Event: rows.Abandoned, Job: job, Delay: job.Settings.Backoff.Delay(job.Attempt, siteBackoff)}
	}
	return &rows.Entry{
		Event: rows.Forsaken, Job: job,
		Failure: attempt.Failure{Message: "Stale: worker died without completing.", Class: "RuntimeException"},
		// The plugin runs no hooks for a stale job. A batch member gets them, because its batch counts it as buried.
		OwesBurial: job.BelongsToEngine() || (job.BatchID != nil && (job.Handler.HasFailedHook || job.ChainCatch)),
	}
}
