package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// phpRetrier is phpCaller with the backoff of goCaller.
const phpRetrier = `Bench\Retry`

func (b *bench) outage(ctx context.Context) (figures []figure, err error) {
	length := b.span(12 * time.Second)
	for _, c := range []struct {
		handler, language string
		workers           int
	}{{phpRetrier, "PHP", 1}, {goCaller, "Go", 1}, {phpRetrier, "PHP", 3}} {
		a, q := &api{downFor: length}, &backlog{jobs: b.count(100), handler: c.handler, keys: 1, delayed: true}
		var buried float64
		if err := a.serve(ctx, func() error {
			return cmp.Or(b.sitOut(ctx, a, q, c.workers), b.countJobs(ctx, &buried, `status = 'buried'`))
		}); err != nil {
			return nil, err
		}
		work := fmt.Sprintf("%d %s jobs of two attempts, 503 for %s, a fleet of %d", q.jobs, c.language, length, c.workers)
		calls := a.calls["0"]
		figures = append(figures,
			figure{work: "Buried of " + work, ours: buried, unit: "jobs", target: none, worst: true},
			figure{work: "Calls while it is down, " + work, ours: float64(a.whileDown), unit: "calls", target: atMost(30), worst: true},
			figure{work: "From its end to the last call, " + work, ours: (calls[len(calls)-1].at.Sub(calls[0].at) - length).Seconds(), unit: "s"})
	}
	return figures, nil
}

// sitOut has the delayed backlog come due for all workers at once, and waits for its end.
func (b *bench) sitOut(ctx context.Context, a *api, q *backlog, workers int) (err error) {
	q.url = a.url
	if err := b.startWith(ctx, q); err != nil {
		return err
	}
	var last *process
	for range workers {
		worker := b.startWorker(ctx, launch{args: []string{"work", fourSlots}, php: true})
		defer func() { err = errors.Join(err, worker.stop()) }()
		last = worker
	}
	if err := cmp.Or(last.settle(ctx), b.exec(ctx, `UPDATE wp_queuety_jobs SET max_attempts = 2, available_at = UTC_TIMESTAMP()`)); err != nil {
		return err
	}
	return poll(ctx, 100*time.Millisecond, time.Now().Add(time.Minute), func() (bool, error) {
		var left float64
		err := b.countJobs(ctx, &left, `status IN ('pending', 'processing')`)
		return left == 0, err
	})
}

func (b *bench) countJobs(ctx context.Context, into *float64, where string) error {
	return b.db.SQL.GetContext(ctx, into, `SELECT COUNT(*) FROM wp_queuety_jobs WHERE `+where)
}
