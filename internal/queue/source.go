// Package queue is the source of work that stands on one site's Queuety tables. It claims the jobs that
// package backlog finds and package admission admits, records their results, and recovers those of dead workers.
package queue

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/backlog"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/internal/timing"
	"github.com/queuety-worker/queuety-worker/internal/webhook"
)

// Mode says when a source is done.
type Mode int

// The modes.
const (
	// Forever waits for more jobs, and does the upkeep.
	Forever Mode = iota
	// Flush is done when nothing can run now.
	Flush
	// Once is done after one job, or when none can run now.
	Once
	// Recover is Flush after settling the jobs of dead workers. Its store has no queues.
	Recover
)

// Config is a site, and how it is to be worked.
type Config struct {
	Store *Store
	// Fleet is shared with the site's other sources.
	Fleet *fleet.Membership
	// Info is for a worker without PHP.
	Info site.Info
	// Go runs the handlers named in GoHandlers. PHP runs all others, and is nil in a Go-only worker.
	Go         attempt.Runner
	GoHandlers []string
	PHP        attempt.Site

	Mode Mode
	// Slots is the worker's. With one, a job is picked only when the one before has ended, and starts only when that is written.
	Slots int
	// Started, if set, is called once the fleet knows of this worker, its Go handlers and its limits.
	Started func()
	// Ended, if set, is told of each attempt whose result has been written, from one goroutine. The queue is a place in the store's list.
	Ended func(queue int, ending *rows.Entry)
	Log   *slog.Logger
}

// Source implements engine.Source.
type Source struct {
	Config
	// The contexts end in this order as the worker stops.
	claiming, running, recording context.Context
	stopRecording                context.CancelFunc
	// upkeep ends with the claiming, and background with the recording.
	upkeep, background sync.WaitGroup
	wakeWorker         func()
	// holds grows whenever a job here changes a hold.
	holds   atomic.Int64
	streaks streaks

	health    *health
	claimed   claimedJobs
	recorder  recorder
	callbacks callbacks
	listener  listener
	webhooks  *webhook.Sender
	// attempts and recovered are for Totals.
	attempts, recovered atomic.Int64
	// engineTasks counts the plugin's tasks and the burial hooks that are under way.
	engineTasks atomic.Int64
	// rereadWanted has the backlog read afresh, because recovered jobs are pending again.
	rereadWanted atomic.Bool

	// The rest belongs to the goroutine that calls Claim.
	admission *admission.Admission
	backlog   *backlog.Backlog
	catalog   *catalog
	isolation isolation
	known     knownCharges
	// largeSizes are those of the pending jobs that were found to have large payloads.
	largeSizes map[int64]int64
	// suspects is how many jobs are yet to be claimed one by one, since the database refused them together.
	suspects int
	// settled are the jobs whose results are written, and whose consequences for other jobs are yet to be drawn.
	settled []*job
	// freed are the jobs that have returned and freed a place, since the last round.
	freed []*job
	// supplies are those of the PHP handlers that have jobs here, and lastWasAwaited is of the last job that was claimed.
	supplies       map[string]*supply
	lastWasAwaited bool
	// redescribed are the jobs that have lately been handed back because their handlers had changed.
	redescribed map[int64]*job
	// idleUntil is when to look again after finding nothing, unless a result is written first.
	idleUntil time.Time
	// waitsForPHP cuts that short once PHP has a slot, which another source would else take every time.
	waitsForPHP bool
	// endsWhenQuiet cuts that short once the last slot is free, which no written result need announce.
	endsWhenQuiet bool
	delays        *backoff.ExponentialBackOff
	// confirming is set while a flush reads the whole backlog and its limits afresh, to be sure that it is done.
	confirming, hasRecovered bool
}

// New returns the source of a site. It reads nothing until it is started.
func New(config Config) *Source {
	config.Store = &Store{DB: config.Store.DB.Reserve(), queues: config.Store.queues}
	s := &Source{
		Config: config, health: &health{log: config.Log}, webhooks: webhook.NewSender(config.Log),
		claimed:   claimedJobs{byID: map[int64]*job{}},
		recorder:  recorder{wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1), wrote: make(chan struct{}, 1)},
		callbacks: callbacks{inHand: map[int64]bool{}},
		admission: admission.New(config.Store.DB, config.Log), backlog: backlog.New(config.Store, len(config.Store.Queues())),
		largeSizes: map[int64]int64{}, delays: databaseBackoff(), supplies: map[string]*supply{}, redescribed: map[int64]*job{},
	}
	s.admission.SetWorker(s.Fleet.ID)
	return s
}

// info is what the site last said of itself.
func (s *Source) info() *site.Info {
	if s.PHP != nil {
		return s.PHP.Info()
	}
	return &s.Info
}

// Start implements engine.Source.
func (s *Source) Start(claiming, running context.Context, wake func()) error {
	s.claiming, s.running, s.wakeWorker = claiming, running, wake
	if err := s.joinFleet(claiming); err != nil {
		return err
	}
	s.recording, s.stopRecording = context.WithCancel(context.WithoutCancel(running))
	s.background.Go(s.record)
	s.background.Go(s.renewClaims)
	if s.Mode == Forever {
		s.startUpkeep()
	}
	if s.PHP != nil {
		s.noteListener(claiming)
		s.upkeep.Go(func() { timing.Every(claiming, lookInterval, func() { s.fireBurialHooks(claiming) }) })
	}
	if s.Started != nil {
		s.Started()
	}
	return nil
}

// joinFleet tells the others of this worker, the Go handlers that it serves and the limits that it knows.
func (s *Source) joinFleet(ctx context.Context) (err error) {
	if s.catalog, err = newCatalog(ctx, s.Config, s.admission); err != nil {
		return err
	}
	if err := s.beat(ctx); err != nil {
		return err
	}
	if err := fleet.ServeGoHandlers(ctx, s.Store.DB, s.GoHandlers); err != nil {
		return err
	}
	if err := s.Fleet.Advertise(ctx, nil); err != nil {
		return err
	}
	if err := s.admission.BeginRound(ctx); err != nil {
		return err
	}
	return s.catalog.beginRound(ctx)
}

// Drain implements engine.Source. It waits for the results, the callbacks that they give rise to, and the webhooks.
func (s *Source) Drain(ctx context.Context) {
	s.catalog.asking.Wait()
	for s.awaitResults(ctx) {
		owed := s.nextCallbacks()
		if owed == nil {
			break
		}
		s.runCallbacks(ctx, owed)
	}
	s.upkeep.Wait()
	if s.Mode != Forever && s.PHP != nil {
		s.fireBurialHooks(ctx)
	}
	if s.Mode != Forever {
		// These commands do no other upkeep, and a site may run nothing else, from cron.
		s.runUpkeep(ctx, tidyTask, s.Store.Prune)
	}

	sending, stopSending := timing.Outlast(ctx, abortGrace)
	defer stopSending()
	s.webhooks.Drain(sending)
	if s.PHP != nil {
		s.PHP.Close()
	}
}

// Close implements engine.Source.
func (s *Source) Close(ctx context.Context) error {
	allWritten := s.awaitResults(ctx)
	s.stopRecording()
	s.background.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	defer s.webhooks.Drain(ctx)
	if !allWritten {
		s.Fleet.Stay()
		return fmt.Errorf("the database did not take the results of %d jobs in time; another worker will run them again", s.claimed.count())
	}
	return nil
}

// awaitResults reports whether the results of all finished jobs were written before ctx ended.
func (s *Source) awaitResults(ctx context.Context) bool {
	for s.collectSettled(); !s.claimed.allSettled(); s.collectSettled() {
		if s.hasGivenUp() {
			return false
		}
		select {
		case <-s.recorder.wrote:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// Store has the SQL on a site's jobs, for the queues that a worker works. Its methods are in the files *_sql.go.
type Store struct {
	DB     *database.DB
	queues []string
}

// NewStore checks the plugin's tables, and creates or migrates the worker's own.
func NewStore(ctx context.Context, db *database.DB, queues []string) (*Store, error) {
	if err := schema.Prepare(ctx, db); err != nil {
		return nil, err
	}
	return &Store{DB: db, queues: queues}, nil
}

// On returns the same tables for other queues.
func (s *Store) On(queues []string) *Store {
	return &Store{DB: s.DB, queues: queues}
}

// Queues returns those that the store was opened for, in the order in which they are worked.
func (s *Store) Queues() []string {
	return s.queues
}
