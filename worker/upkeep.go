package worker

import (
	"context"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

const (
	// engineInterval is how often due schedules and workflow deadlines are looked for, with one query.
	engineInterval = time.Second
	// engineRest is the pause after the plugin has failed at one of its tasks, which it will again until someone acts.
	engineRest      = 15 * time.Second
	recoverInterval = 10 * time.Second
	tidyInterval    = time.Minute
)

// startUpkeep starts the periodic tasks. Each has a goroutine, so that none waits for another or for a slot.
func (w *worker) startUpkeep(ctx context.Context, running *sync.WaitGroup) {
	start := func(name string, interval time.Duration, task func(context.Context) error) {
		running.Go(func() {
			every(ctx, interval, func(ctx context.Context) {
				if err := task(ctx); err != nil && ctx.Err() == nil {
					w.troubles.report("cannot "+name, err)
				}
			})
		})
	}
	start("recover the jobs of dead workers", beatInterval, func(ctx context.Context) error {
		_, err := w.recoverOrphans(ctx)
		return err
	})
	start("recover stale jobs", recoverInterval, func(ctx context.Context) error {
		_, _, err := w.recoverStale(ctx)
		return err
	})
	start("tidy the worker's tables", tidyInterval, func(ctx context.Context) error {
		if err := w.store.ServeGoHandlers(ctx, w.opts.GoHandlers); err != nil {
			return err
		}
		return w.store.Prune(ctx)
	})
	if w.opts.Site != nil && w.opts.HasPlugin {
		restUntil := map[attempt.UpkeepTask]time.Time{}
		start("run schedules and deadlines", engineInterval, func(ctx context.Context) error { return w.runEngineTasks(ctx, restUntil) })
	}
}

// runEngineTasks has the plugin do those of its tasks that have something to do.
func (w *worker) runEngineTasks(ctx context.Context, restUntil map[attempt.UpkeepTask]time.Time) error {
	due, err := w.store.DueEngineTasks(ctx)
	if err != nil || w.opts.Site.InMaintenance() {
		return err
	}
	for _, task := range due {
		if time.Now().Before(restUntil[task]) {
			continue
		}
		// The plugin takes no lock for deadlines, so two workers would both call a workflow's deadline handler.
		// A task that has begun is left to finish, like a job.
		err := w.store.Alone(w.jobsCtx, task, func() error {
			if _, err := w.opts.Site.Upkeep(w.jobsCtx, task); err != nil {
				restUntil[task] = time.Now().Add(engineRest)
				w.log.Error("the plugin's upkeep failed", "task", task, "error", err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
