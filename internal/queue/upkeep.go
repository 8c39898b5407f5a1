package queue

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const tidyTask = "tidy the worker's tables"

// startUpkeep starts the periodic tasks. Each has a goroutine, so that none waits for another or for a slot.
func (s *Source) startUpkeep() {
	start := func(name string, interval time.Duration, task func(context.Context) error) {
		s.upkeep.Go(func() { timing.Every(s.claiming, interval, func() { s.runUpkeep(s.claiming, name, task) }) })
	}
	start("recover the jobs of dead workers", engine.HeartbeatInterval, func(ctx context.Context) error {
		return s.recoverDeadWorkers(ctx, s.Fleet.MayJudge)
	})
	start("check this worker's claims", staleInterval, s.recoverOwn)
	start("recover stale jobs", staleInterval, func(ctx context.Context) error {
		_, err := s.recoverStale(ctx)
		return err
	})
	start(tidyTask, tidyInterval, func(ctx context.Context) error {
		if err := fleet.ServeGoHandlers(ctx, s.Store.DB, s.GoHandlers); err != nil {
			return err
		}
		return s.Store.Prune(ctx)
	})
	start("report what this worker can run", engine.HeartbeatInterval, func(ctx context.Context) error {
		return s.Fleet.Advertise(ctx, s.noteProblem)
	})
	if s.PHP == nil {
		return
	}
	busy := map[attempt.UpkeepTask]*sync.Mutex{attempt.TickSchedules: {}, attempt.CheckDeadlines: {}}
	start("look for due schedules and deadlines", lookInterval, func(ctx context.Context) error {
		if s.info().PluginVersion == "" {
			return nil
		}
		due, err := s.Store.dueEngineTasks(ctx)
		for _, task := range due {
			if !s.PHP.InMaintenance() && busy[task].TryLock() {
				s.upkeep.Go(func() {
					defer busy[task].Unlock()
					s.runEngineTask(task)
				})
			}
		}
		return err
	})
}

// runUpkeep runs a task once. A failure is reported, unless the worker is stopping.
func (s *Source) runUpkeep(ctx context.Context, name string, task func(context.Context) error) {
	timed, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := task(timed); err != nil && ctx.Err() == nil {
		s.health.report("cannot "+name, err)
	}
}

// runEngineTask has the plugin do one of its tasks. Once begun it is left to finish, like a job.
func (s *Source) runEngineTask(task attempt.UpkeepTask) {
	s.engineTasks.Add(1)
	defer s.engineTasks.Add(-1)
	// The plugin takes no lock for deadlines, so two workers would both call a workflow's deadline handler.
	err := s.Store.DB.Alone(s.running, task, func() error {
		_, err := s.PHP.Upkeep(s.running, task)
		return err
	})
	if err != nil {
		s.health.report("cannot run the plugin's "+string(task), err)
		timing.Sleep(s.claiming, siteBackoff)
	}
}

// noteProblem says whether the site keeps this worker from running jobs.
func (s *Source) noteProblem(now *fleet.Abilities) {
	if now.Problem, now.MalformedLimits = "", s.admission.MalformedLimits(); s.PHP == nil {
		return
	}
	if now.InMaintenance = s.PHP.InMaintenance(); now.InMaintenance {
		now.Problem = "It runs nothing: the site is in maintenance, or being deployed."
	} else if err := s.PHP.BootError(); err != nil {
		now.Problem = fmt.Sprintf("It runs no PHP jobs: %.500s", err)
	}
}
