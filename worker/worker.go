// Package worker is the loop that claims jobs, admits them, runs them and writes their results.
//
// One goroutine claims, the slots run, and one goroutine records. All three work in batches and at once,
// so the database always has something to do.
package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/webhook"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

type worker struct {
	opts     options.Worker
	log      *slog.Logger
	store    *wpdb.Store
	slots    *slots
	recorder *recorder
	// jobsCtx outlives the claiming, so that running jobs can finish.
	jobsCtx context.Context

	// The rest belongs to the claiming goroutine.
	admission *limiter.Admission
	catalog   *catalog
	backlog   *backlog
	// unsettled counts the claimed jobs whose endings are not yet written.
	unsettled int
	lastClaim int
	// completed are the jobs whose dependents have yet to be looked for.
	completed         []int64
	callbacksLookedAt time.Time
	totals            options.Totals
}

// Run works until ctx ends or the mode says so. Before it returns, the running jobs have finished,
// the others are handed back and all results are written. It is of no use outside this module: see app.Main.
func Run(ctx context.Context, store *wpdb.Store, opts options.Worker) (options.Summary, error) {
	if opts.Mode == options.Once {
		opts.Slots = 1
	}
	jobsCtx, abortJobs := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abortJobs(nil)
	webhooks := webhook.NewSender(opts.Log)
	w := &worker{
		opts: opts, log: opts.Log, store: store, jobsCtx: jobsCtx,
		recorder:  newRecorder(store, webhooks, opts.Log, opts.Site != nil),
		admission: limiter.NewAdmission(store, opts.Constants, opts.Log),
		backlog:   newBacklog(store),
	}
	w.slots = newSlots(opts.Slots, w.run)
	if err := w.introduce(ctx); err != nil {
		return options.Summary{}, err
	}

	var background sync.WaitGroup
	backgroundCtx, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	background.Go(func() { w.recorder.run(backgroundCtx) })
	background.Go(func() { w.keepClaims(backgroundCtx) })
	background.Go(func() {
		select {
		case <-opts.Abort:
			abortJobs(errAborted)
		case <-backgroundCtx.Done():
		}
	})
	var upkeep sync.WaitGroup
	if opts.Mode == options.Forever {
		w.startUpkeep(ctx, &upkeep)
	}

	err := w.claimUntilDone(ctx)
	upkeep.Wait()
	w.drain()
	stopBackground()
	background.Wait()
	webhooks.Drain(jobsCtx)

	summary := options.Summary{Totals: w.totals}
	if err == nil && ctx.Err() == nil && (opts.Mode == options.Flush || w.totals.Attempts == 0) {
		summary.Waiting, err = w.waiting(ctx)
	}
	return summary, err
}

// introduce tells the fleet which Go handlers this worker serves, and which limits it knows.
func (w *worker) introduce(ctx context.Context) (err error) {
	if w.catalog, err = newCatalog(ctx, w.store, w.admission, w.opts); err != nil {
		return err
	}
	if err := w.store.ServeGoHandlers(ctx, w.opts.GoHandlers); err != nil {
		return err
	}
	if err := w.admission.BeginRound(ctx); err != nil {
		return err
	}
	return w.catalog.beginRound(ctx)
}

// serial workers claim a job only when the one before is written, since its result may decide which is next.
func (w *worker) serial() bool {
	return w.opts.Slots == 1
}

func (w *worker) quiet() bool {
	return w.unsettled == 0 && !w.slots.busy()
}
