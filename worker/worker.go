// Package worker is the loop that claims jobs, admits them, runs them and writes their results.
//
// One goroutine claims, the slots run, and one goroutine records. All three work in batches and at once,
// so the database always has something to do.
package worker

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/webhook"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

type worker struct {
	opts       options.Worker
	self       rows.Worker
	log        *slog.Logger
	troubles   *troubles
	store      *wpdb.Store
	slots      *slots
	recorder   *recorder
	steadiness steadiness
	// A worker stops in three steps: claiming, then running, then writing.
	stopping  <-chan struct{}
	jobsCtx   context.Context
	writesCtx context.Context
	// rereadWanted asks the claimer to read the backlog afresh, because recovered jobs are pending again.
	rereadWanted atomic.Bool
	// reachesDatabase is the result of the last heartbeat.
	reachesDatabase atomic.Bool
	// callbacksResting is set for a while after a callback could not run.
	callbacksResting atomic.Bool

	// The rest belongs to the claiming goroutine.
	admission *limiter.Admission
	catalog   *catalog
	backlog   *backlog
	isolation isolation
	// unsettled counts the claimed jobs whose endings are not yet written.
	unsettled int
	lastAhead int
	// completed are the jobs whose dependents have yet to be looked for.
	completed         []int64
	callbacksLookedAt time.Time
	// doubtfulCallbacks were being reserved by a commit that got no answer.
	doubtfulCallbacks []attempt.Callback
	totals            options.Totals
}

// Run works until ctx ends or the mode says so. Before it returns, the running jobs have finished,
// the others are handed back and all results are written. It is of no use outside this module: see app.Main.
func Run(ctx context.Context, store *wpdb.Store, opts options.Worker) (summary options.Summary, err error) {
	if opts.Mode == options.Once || opts.Mode == options.Recover {
		opts.Slots = 1
	}
	jobsCtx, abortJobs := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abortJobs(nil)
	writesCtx, stopWrites := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWrites()
	w := newWorker(store, opts)
	w.stopping, w.jobsCtx, w.writesCtx = ctx.Done(), jobsCtx, writesCtx
	if err := w.introduce(ctx); err != nil {
		return summary, err
	}

	if opts.Observer != nil {
		opts.Observer.Started(w.vitals)
	}
	if opts.Started != nil {
		opts.Started()
	}

	var background, upkeep sync.WaitGroup
	background.Go(func() { w.recorder.run(writesCtx) })
	background.Go(func() { w.beat(writesCtx) })
	background.Go(func() { w.watchClaims(writesCtx) })
	background.Go(func() {
		select {
		case <-opts.Abort:
			abortJobs(errAborted)
		case <-writesCtx.Done():
		}
	})
	if opts.Mode == options.Forever {
		w.startUpkeep(ctx, &upkeep)
	}

	if opts.Mode == options.Recover {
		summary.Recovered, err = w.recoverOnce(ctx)
	} else {
		err = w.claimUntilDone(ctx)
	}
	w.catalog.describer.close()
	drainErr := w.drain(&upkeep)
	stopWrites()
	background.Wait()
	w.leave(ctx, drainErr == nil)

	if opts.Mode != options.Forever && err == nil && drainErr == nil {
		// These commands do no other upkeep, and a site may run nothing else, from cron.
		w.runUpkeep(ctx, tidyTask, w.store.Prune)
	}
	summary.Totals = w.totals
	if err == nil && ctx.Err() == nil && (opts.Mode == options.Flush || (opts.Mode == options.Once && w.totals.Attempts == 0)) {
		summary.Waiting, err = w.waiting(ctx)
	}
	return summary, cmp.Or(err, drainErr)
}

func newWorker(store *wpdb.Store, opts options.Worker) *worker {
	host, _ := os.Hostname() // it is only shown to people
	w := &worker{
		opts: opts, log: opts.Log, troubles: newTroubles(opts.Log), store: store,
		self:      rows.Worker{ID: randomID(), Host: host, PID: os.Getpid(), Slots: opts.Slots},
		admission: limiter.NewAdmission(store, opts.Log),
		backlog:   newBacklog(store),
	}
	w.slots = newSlots(opts.Slots, w.run)
	var callbacksFor int64
	if opts.Site != nil {
		callbacksFor = w.self.ID
	}
	w.recorder = newRecorder(store, webhook.NewSender(opts.Log), w.troubles, callbacksFor)
	return w
}

// randomID is unique without the database, so that no truncation or restore can make it another's.
func randomID() int64 {
	return rand.Int64N(math.MaxInt64) + 1
}

// introduce tells the fleet of this worker, the Go handlers that it serves and the limits that it knows.
func (w *worker) introduce(ctx context.Context) (err error) {
	if w.catalog, err = newCatalog(ctx, w.store, w.admission, w.opts); err != nil {
		return err
	}
	if err := w.beatOnce(ctx); err != nil {
		return err
	}
	if err := w.store.ServeGoHandlers(ctx, w.opts.GoHandlers); err != nil {
		return err
	}
	if err := w.store.Advertise(ctx, w.self.ID, rows.Abilities{PHP: w.opts.Site != nil, GoHandlers: w.opts.GoHandlers}); err != nil {
		return err
	}
	if constants := w.opts.Constants; w.opts.Site != nil {
		if err := w.admission.SetBudgets(ctx, rows.Budgets{Queues: constants.QueueBudgets, Groups: constants.GroupBudgets}); err != nil {
			return err
		}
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

// quiet reports that nothing is running or unwritten, stubborn handlers aside.
func (w *worker) quiet() bool {
	running, stubborn := w.slots.count()
	return running == stubborn && w.unsettled <= stubborn
}
