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
	engineRest      = 5 * time.Second
	recoverInterval = 10 * time.Second
	tidyInterval    = time.Minute
	tidyTask        = "tidy the worker's tables"
)

// startUpkeep starts the periodic tasks. Each has a goroutine, so that none waits for another or for a slot.
func (w *worker) startUpkeep(ctx context.Context, running *sync.WaitGroup) {
	start := func(name string, interval time.Duration, task func(context.Context) error) {
		running.Go(func() {
			every(ctx, interval, func(ctx context.Context) { w.runUpkeep(ctx, name, task) })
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
	start(tidyTask, tidyInterval, func(ctx context.Context) error {
		if err := w.store.ServeGoHandlers(ctx, w.opts.GoHandlers); err != nil {
			return err
		}
		return w.store.Prune(ctx)
	})
	if w.opts.Site != nil && w.opts.HasPlugin {
		busy := map[attempt.UpkeepTask]*sync.Mutex{attempt.TickSchedules: {}, attempt.CheckDeadlines: {}}
		start("look for due schedules and deadlines", engineInterval, func(ctx context.Context) error {
			due, err := w.store.DueEngineTasks(ctx)
			for _, task := range due {
				if !w.opts.Site.InMaintenance() && busy[task].TryLock() {
					running.Go(func() {
						defer busy[task].Unlock()
						w.runEngineTask(task)
					})
				}
			}
			return err
		})
	}
}

// runUpkeep runs a task once. A failure is reported, unless the worker is stopping.
func (w *worker) runUpkeep(ctx context.Context, name string, task func(context.Context) error) {
	timed, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if err := task(timed); err != nil && ctx.Err() == nil {
		w.troubles.report("cannot "+name, err)
	}
}

// runEngineTask has the plugin do one of its tasks. Once begun it is left to finish, like a job.
func (w *worker) runEngineTask(task attempt.UpkeepTask) {
	// The plugin takes no lock for deadlines, so two workers would both call a workflow's deadline handler.
	err := w.store.Alone(w.jobsCtx, task, func() error {
		_, err := w.opts.Site.Upkeep(w.jobsCtx, task)
		return err
	})
	if err != nil {
		w.troubles.report("cannot run the plugin's "+string(task), err)
		select {
		case <-time.After(engineRest):
		case <-w.stopping:
		}
	}
}
