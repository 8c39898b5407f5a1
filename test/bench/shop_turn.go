package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	shopRounds = 3
	// pluginBacklog is short whatever the work, since the plugin's claims slow down as it grows.
	pluginBacklog = 1000
	// refillSize is small, so that refilling costs each racer the same for a job.
	refillSize = 250
	// A turn is timed from turnWarmUp after its first job, by when PHP has compiled what the boot did not load.
	turnWarmUp = 500 * time.Millisecond
	// turnLength spans the replacement of processes that live 1.5 to 4 s. One boot more or less is 1 to 3% of it.
	turnLength = 6 * time.Second
)

type turnResult struct {
	// rate is in jobs a second, and queries in statements a job.
	rate, queries float64
}

// turn times one racer. The clock runs on through its stop, until the shutdown work is done:
// what our processes pay as each ends, the others have put off until then.
func (s *shop) turn(ctx context.Context, who racer, work shopWork, processes int) (turnResult, error) {
	if who.handlers != nil {
		work.handlers = who.handlers
	}
	depth := cmp.Or(who.backlog, work.backlog)
	// keepUp returns how many jobs have run, and refills the queue.
	keepUp := func() (int, error) {
		trace, err := os.ReadFile(s.path("trace"))
		ran := bytes.Count(trace, []byte(" done "))
		if missing := depth - (s.nextID - 1 - ran); err == nil && who.checkRows != nil && missing >= refillSize {
			err = s.enqueue(ctx, work, missing)
		}
		return ran, err
	}
	if err := s.reset(ctx); err != nil {
		return turnResult{}, err
	}
	if _, err := keepUp(); err != nil {
		return turnResult{}, err
	}
	if err := s.analyze(ctx); err != nil {
		return turnResult{}, err
	}

	stop, err := who.start(ctx, work.handlers, processes)
	if err != nil {
		return turnResult{}, err
	}
	from, queriesBefore, err := s.watch(ctx, keepUp)
	if err := errors.Join(err, stop()); err != nil {
		return turnResult{}, err
	}
	queries, err := s.countQueries(ctx)
	if err != nil {
		return turnResult{}, err
	}
	trace, err := s.audit(ctx, who, work)
	if err != nil {
		return turnResult{}, err
	}
	if work.grouped {
		processes = 1 // the others may have ended long before
	}
	jobs := trace.jobsBetween(from, time.Now())
	return turnResult{jobs / trace.end(processes).Sub(from).Seconds(), float64(queries-queriesBefore) / jobs}, nil
}

// watch lets a turn pass, and returns the time and the count of queries at which its warm-up ended.
func (s *shop) watch(ctx context.Context, keepUp func() (int, error)) (from time.Time, queries int, err error) {
	const interval = 50 * time.Millisecond
	until := func(done func(ran int) bool) error {
		return poll(ctx, interval, time.Now().Add(time.Minute), func() (bool, error) {
			ran, err := keepUp()
			return done(ran), err
		})
	}
	pass := func(d time.Duration) error {
		start := time.Now()
		return until(func(int) bool { return time.Since(start) >= d })
	}
	if err := until(func(ran int) bool { return ran > 0 }); err != nil {
		return from, 0, err
	}
	if err := pass(turnWarmUp); err != nil {
		return from, 0, err
	}
	if queries, err = s.countQueries(ctx); err != nil {
		return from, 0, err
	}
	from = time.Now()
	return from, queries, pass(s.span(turnLength))
}

// reset also drops the actions that WooCommerce has scheduled, which nothing runs here, and which would slow later turns.
func (s *shop) reset(ctx context.Context) error {
	s.apiCalls.Store(0)
	return cmp.Or(s.exec(ctx, "TRUNCATE wp_actionscheduler_actions"), s.exec(ctx, "TRUNCATE wp_actionscheduler_logs"), s.startWith(ctx))
}

func (s *shop) enqueue(ctx context.Context, work shopWork, jobs int) error {
	names, err := json.Marshal(work.handlers)
	if err != nil {
		return err
	}
	err = s.exec(ctx, `INSERT INTO wp_queuety_jobs (id, handler, payload, available_at, concurrency_group, concurrency_limit)
		SELECT ? + n, JSON_UNQUOTE(JSON_EXTRACT(?, CONCAT('$[', (? + n) % ?, ']'))), JSON_OBJECT('number', ? + n), UTC_TIMESTAMP(),
			IF(?, 'shop', NULL), IF(?, 1, NULL)
		FROM numbers WHERE n < ? ORDER BY n`, s.nextID, string(names), s.nextID, len(work.handlers), s.nextNumber, work.grouped, work.grouped, jobs)
	s.nextID, s.nextNumber = s.nextID+jobs, s.nextNumber+jobs
	return err
}

// countQueries returns how many statements the server has been sent, by anyone.
func (s *shop) countQueries(ctx context.Context) (n int, err error) {
	if err := s.server.Root.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Questions'").Scan(new(string), &n); err != nil {
		return 0, fmt.Errorf("count the queries: %w", err)
	}
	return n, nil
}
