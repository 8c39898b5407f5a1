package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// contender is our worker or the plugin's, for the measures that treat both alike.
type contender struct {
	// start returns once the workers are idle or at work. The caller must call stop.
	start func(ctx context.Context, processes int, l limit) (stop func() error, err error)
	// verify checks the rows after stop.
	verify func(ctx context.Context, q *backlog, ran int) error
	// exact makes it an error to go over a limit.
	exact bool
}

// ours runs `work` on the site.
func (b *bench) ours(flags ...string) contender {
	start := func(ctx context.Context, processes int, l limit) (func() error, error) {
		var workers []*process
		for range processes {
			workers = append(workers, b.startWorker(ctx, launch{args: append([]string{"work"}, flags...), php: true, limit: l}))
		}
		stop := func() (err error) {
			for _, worker := range workers {
				err = errors.Join(err, worker.stop())
			}
			return err
		}
		if err := workers[processes-1].settle(ctx); err != nil {
			return nil, errors.Join(err, stop())
		}
		return stop, nil
	}
	return contender{start: start, verify: b.verify, exact: true}
}

// plugin's workers are killed wherever they are, so their rows need only show that jobs completed and none failed.
func (b *bench) plugin() contender {
	start := func(ctx context.Context, processes int, l limit) (func() error, error) {
		stop, err := b.startBootedPlugin(ctx, processes, l)
		return func() error { stop(); return nil }, err
	}
	return contender{start: start, verify: func(ctx context.Context, _ *backlog, _ int) error {
		completed, err := b.countCompleted(ctx)
		if completed == 0 {
			return cmp.Or(err, errors.New("the plugin's worker completed no job"))
		}
		var failures []string
		err = b.db.SQL.SelectContext(ctx, &failures, `SELECT error_message FROM wp_queuety_logs
			WHERE event IN ('failed', 'buried') AND error_message NOT LIKE '%deadlock%' LIMIT 1`)
		if len(failures) > 0 {
			return fmt.Errorf("a job failed in the plugin's worker: %s", failures[0])
		}
		return err
	}}
}

// during starts from empty tables, and calls watch while a contender's workers run.
func (b *bench) during(ctx context.Context, who contender, processes int, l limit, watch func() error) error {
	if err := b.startWith(ctx); err != nil {
		return err
	}
	stop, err := who.start(ctx, processes, l)
	if err != nil {
		return err
	}
	return errors.Join(watch(), stop())
}

// compare fills a figure with one measure of our worker and, if it is there, of the plugin's.
func (b *bench) compare(f *figure, ours contender, measure func(contender) (float64, error)) (err error) {
	if f.ours, err = measure(ours); err != nil || !b.hasPlugin {
		return err
	}
	f.against = "the plugin"
	f.theirs, err = measure(b.plugin())
	return err
}
