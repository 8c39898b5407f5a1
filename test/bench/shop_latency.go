package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// trickleGap lets a job's process end before the next job comes, so that each needs a boot of its own.
const trickleGap = 600 * time.Millisecond

func (s *shop) trickle(ctx context.Context) ([]figure, error) {
	// This job pays for compiling the shop.
	first := &backlog{jobs: 1, handler: phpHandler, tag: "first"}
	if err := s.startWith(ctx, first); err != nil {
		return nil, err
	}
	worker := s.startWorker(ctx, launch{args: []string{"work", fourSlots}, php: true})
	defer worker.kill()
	if _, err := s.awaitStarts(ctx, first, time.Now().Add(time.Minute)); err != nil {
		return nil, cmp.Or(worker.stop(), err)
	}
	if err := worker.settle(ctx); err != nil {
		return nil, err
	}

	quiet, before := s.span(10*time.Second), worker.cpu()
	if err := pause(ctx, quiet); err != nil {
		return nil, err
	}
	afterQuiet, from := worker.cpu(), time.Now()
	jobs := s.count(50)
	times, err := s.addOneByOne(ctx, jobs, trickleGap)
	if err := cmp.Or(err, pause(ctx, trickleGap)); err != nil {
		return nil, err
	}
	idling := milliseconds(afterQuiet-before) * time.Since(from).Seconds() / quiet.Seconds()
	cpu := milliseconds(worker.cpu()-afterQuiet) - idling

	work := fmt.Sprintf("%d no-op jobs, one by one on an idle worker", jobs)
	return []figure{
		{work: work + ": median pick-up", ours: median(times), unit: "ms", target: atMost(200)},
		{work: work + ": longest pick-up", ours: slices.Max(times), unit: "ms"},
		{work: work + ": CPU time a job in all its processes, beyond that of idling", ours: cpu / float64(jobs), unit: "ms"},
	}, cmp.Or(worker.stop(), s.verify(ctx, &backlog{first: 1, jobs: 1 + jobs, handler: phpHandler}, 1+jobs))
}

func (s *shop) chain(ctx context.Context) ([]figure, error) {
	q := &backlog{jobs: s.count(100), handler: phpHandler, tag: "link"}
	if err := cmp.Or(s.startWith(ctx, q), s.exec(ctx, "UPDATE wp_queuety_jobs SET depends_on = id - 1 WHERE id > ?", q.first)); err != nil {
		return nil, err
	}
	worker := s.startWorker(ctx, launch{args: []string{"work", fourSlots}, php: true})
	starts, err := s.awaitStarts(ctx, q, time.Now().Add(3*time.Minute))
	if err := cmp.Or(worker.stop(), err); err != nil {
		return nil, err
	}
	links := len(starts) - 1
	return []figure{{
		work: fmt.Sprintf("a chain of %d no-op jobs: mean time from one start to the next", q.jobs),
		ours: milliseconds(starts[links].Sub(starts[0])) / float64(links), unit: "ms", target: atMost(250),
	}}, s.verify(ctx, q, q.jobs)
}
