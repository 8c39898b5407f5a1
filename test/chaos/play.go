package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/test/chaos/audit"
)

type actor func(context.Context) error

// play sets the stage, dispatches the jobs while disturb runs, lets the fleet finish and audits the result.
// With no disturb the run is calm, and nothing may grow.
func (s *stage) play(ctx context.Context, rounds plan, disturb actor) (r report, err error) {
	defer func() { err = errors.Join(err, s.tearDown()) }()
	if err := s.startAPI(ctx, rounds.spells()); err != nil {
		return r, err
	}
	if err := s.setUp(ctx); err != nil {
		return r, err
	}
	s.origin = time.Now()

	samplingCtx, stopSampling := context.WithCancel(ctx)
	var sampling sync.WaitGroup
	sampling.Go(func() { r.series = s.sample(samplingCtx) })
	actors := []actor{func(ctx context.Context) error { return s.produce(ctx, rounds) }}
	if disturb != nil {
		actors = append(actors, disturb)
	}
	if err = atOnce(ctx, actors, func(ctx context.Context, act actor) error { return act(ctx) }); err == nil {
		s.logf("all jobs are dispatched, and all faults over")
		s.settle(ctx)
	}
	stopSampling()
	sampling.Wait()
	if err != nil {
		return r, err
	}
	s.stopFleet(ctx)
	r.elapsed = s.now()

	evidence, err := s.gather(ctx, rounds)
	if err != nil {
		return r, err
	}
	r.Verdict, r.injected, r.jobs, r.runs = audit.Check(evidence), s.injected, len(evidence.Jobs), len(evidence.Runs)
	r.Violations = append(s.incidents, r.Violations...)
	if disturb == nil {
		r.Violations = append(r.Violations, audit.CheckGrowth(r.series)...)
	}
	for _, seat := range s.seats {
		r.injected[loseCommitReply] += seat.proxy.LostReplies()
	}
	r.stories, err = s.stories(ctx, evidence, r.shown())
	return r, err
}

// settle waits until all jobs have ended and the dead workers are dismissed. If progress stops, the audit says what is left.
func (s *stage) settle(ctx context.Context) {
	for least := -1; least != 0; {
		progressed := poll(ctx, patience, func() bool {
			var left int
			err := s.db.SQL.GetContext(ctx, &left, `SELECT
				(SELECT COUNT(*) FROM wp_queuety_jobs WHERE status IN ('pending', 'processing') AND handler <> 'parked') +
				(SELECT GREATEST(COUNT(*) - ?, 0) FROM wp_queuety_worker_workers)`, fleetSize)
			if err != nil || (least >= 0 && left >= least) {
				return false
			}
			least = left
			return true
		})
		if !progressed || pause(ctx, time.Second) != nil {
			return
		}
	}
}
