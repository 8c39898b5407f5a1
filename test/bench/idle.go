package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"
)

// idleGap is random, so that inserts fall at every phase of a worker's polling.
func idleGap() time.Duration {
	return 50*time.Millisecond + rand.N(200*time.Millisecond)
}

func (b *bench) pickUp(ctx context.Context) ([]figure, error) {
	ours, err := b.pickUpTimes(ctx, b.ours(), b.count(200))
	if err != nil {
		return nil, err
	}
	work := fmt.Sprintf("Pick-up of %d PHP jobs on an idle worker, default flags", len(ours))
	figures := []figure{
		{work: work + ": median", ours: median(ours), unit: "ms"},
		{work: work + ": 99th percentile", ours: percentile99(ours), unit: "ms", target: under(100)},
	}
	if !b.hasPlugin {
		return figures, nil
	}
	theirs, err := b.pickUpTimes(ctx, b.plugin(), b.count(60))
	if err != nil {
		return nil, err
	}
	figures[0].against, figures[0].theirs = "the plugin", median(theirs)
	figures[1].against, figures[1].theirs = "the plugin", percentile99(theirs)
	return figures, nil
}

func (b *bench) pickUpTimes(ctx context.Context, who contender, jobs int) (times []float64, err error) {
	err = b.during(ctx, who, 1, limit{}, func() error {
		times, err = b.addOneByOne(ctx, jobs, 0)
		return err
	})
	return times, cmp.Or(err, who.verify(ctx, &backlog{first: 1, jobs: jobs, handler: phpHandler}, jobs))
}

// addOneByOne leaves more than leastGap between jobs. It returns the milliseconds from each insert's commit to its handler's first line.
func (b *bench) addOneByOne(ctx context.Context, jobs int, leastGap time.Duration) (times []float64, err error) {
	committed := map[*backlog]time.Time{}
	for i := range jobs {
		job := &backlog{jobs: 1, handler: phpHandler, tag: strconv.Itoa(i)}
		if err := cmp.Or(pause(ctx, leastGap+idleGap()), b.add(ctx, job)); err != nil {
			return nil, err
		}
		committed[job] = time.Now()
	}
	for job, at := range committed {
		waited, err := b.waitOf(ctx, job, at, time.Minute)
		if err != nil {
			return nil, err
		}
		times = append(times, waited)
	}
	return times, nil
}

func (b *bench) idle(ctx context.Context) ([]figure, error) {
	figures, err := b.idleAmong(ctx, fmt.Sprintf("An idle worker with %d PHP slots and 8 queues", b.count(idleSlots)))
	if err != nil {
		return nil, err
	}
	figures[0].target, figures[1].target = under(2), atMost(25)
	delayed := &backlog{jobs: b.count(100_000), handler: phpHandler, delayed: true}
	more, err := b.idleAmong(ctx, fmt.Sprintf("The same with %s delayed jobs", grouped(delayed.jobs)), delayed)
	return append(figures, more...), err
}

const idleSlots = 16

func (b *bench) idleAmong(ctx context.Context, work string, waiting ...*backlog) ([]figure, error) {
	if err := b.startWith(ctx, waiting...); err != nil {
		return nil, err
	}
	slots, period := b.count(idleSlots), b.span(15*time.Second)
	worker := b.startWorker(ctx, launch{args: []string{"work", fmt.Sprint("--workers=", slots), "--queue=default,b,c,d,e,f,g,h"}, php: true})
	defer worker.kill()
	if err := worker.settle(ctx); err != nil {
		return nil, err
	}

	cpuBefore := worker.cpu()
	before, err := b.statementsSoFar(ctx)
	if err := cmp.Or(err, pause(ctx, period)); err != nil {
		return nil, err
	}
	after, err := b.statementsSoFar(ctx)
	cpu := worker.cpu() - cpuBefore

	return []figure{
		{work: work + ": CPU of all its processes", ours: 100 * cpu.Seconds() / period.Seconds(), unit: "% of a core"},
		// One of the statements is the second reading.
		{work: work + ": queries", ours: float64(after-before-1) / period.Seconds(), unit: "a second"},
	}, cmp.Or(err, worker.stop())
}

func (b *bench) statementsSoFar(ctx context.Context) (n int, err error) {
	err = b.server.Root.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Questions'").Scan(new(string), &n)
	return n, err
}
