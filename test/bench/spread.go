package main

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// spreadPatience cuts off a run that would take many minutes.
const spreadPatience = 20 * time.Second

// spread shows whether the cost of many queues and that of many handlers add or multiply.
func (b *bench) spread(ctx context.Context) (figures []figure, err error) {
	jobs, queues, handlers := b.count(50_000), b.count(500), b.count(2000)
	for _, handler := range []string{goHandler, phpHandler} {
		for _, shape := range [][2]int{{queues, 1}, {1, handlers}, {queues, handlers}} {
			rate, err := b.spreadRate(ctx, &backlog{jobs: jobs, handler: handler, queues: shape[0], handlers: shape[1]})
			if err != nil {
				return nil, err
			}
			work := fmt.Sprintf("%s, queues: %s, handlers: %s", noOps(languages[handler], jobs), grouped(shape[0]), grouped(shape[1]))
			figures = append(figures, figure{work: work, ours: rate, unit: jobsPerSecond})
		}
		last := figures[len(figures)-3:]
		last[2].against, last[2].theirs = "the two costs added", 1/(1/last[0].ours+1/last[1].ours)
		last[2].target = ratioAtLeast(0.8)
	}
	return figures, nil
}

// spreadRate flushes a backlog, and returns the rate so far if it has to cut that short.
func (b *bench) spreadRate(ctx context.Context, q *backlog) (float64, error) {
	if err := b.startWith(ctx, q); err != nil {
		return 0, err
	}
	names := make([]string, q.queues)
	for i := range names {
		names[i] = fmt.Sprint("default", i)
	}
	how := launch{args: []string{"flush", fourSlots, "--queue=" + strings.Join(names, ",")}, php: q.handler == phpHandler}
	if !how.php {
		how.handlers = q.handlers
	}
	worker := b.startWorker(ctx, how)
	select {
	case <-worker.done:
		if err := worker.wait(); err != nil {
			return 0, err
		}
		return float64(q.jobs) / worker.elapsed.Seconds(), b.verify(ctx, q, q.jobs)
	case <-time.After(b.span(spreadPatience)):
		worker.kill()
		completed, err := b.countCompleted(ctx)
		return float64(completed) / worker.elapsed.Seconds(), err
	}
}
