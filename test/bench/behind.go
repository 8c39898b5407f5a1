package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"
)

const runningTries = 5

// spent lets a few jobs through, and then none for as long as the benchmark runs.
var spent = limit{2 * runningTries, time.Hour}

// overtakers are the handlers of the jobs that should pass the limited ones: one unlimited, one with room.
type overtakers [2]string

// waits are the milliseconds that each of the overtakers waited.
type waits [2]float64

func (b *bench) behindLimited(ctx context.Context) ([]figure, error) {
	limited := &backlog{jobs: b.count(100_000), handler: goLimited}
	cold, running, err := b.overtake(ctx, []*backlog{limited}, overtakers{goHandler, goOtherLimited}, 30*time.Second, func() func() error {
		return b.startWorker(ctx, launch{args: []string{"work", fourSlots}, limit: spent}).stop
	})
	if err := cmp.Or(err, b.verify(ctx, limited, spent.runs)); err != nil {
		return nil, err
	}

	var against string
	var pluginCold, pluginRunning waits
	if b.hasPlugin {
		against, limited.handler = "the plugin", phpLimited
		pluginCold, pluginRunning, err = b.overtake(ctx, []*backlog{limited}, overtakers{phpHandler, phpOtherLimited}, b.span(pluginSample), func() func() error {
			stop := b.startPlugin(ctx, 1, spent)
			return func() error { stop(); return b.plugin().verify(ctx, limited, spent.runs) }
		})
	}

	var figures []figure
	for i, kind := range []string{"an unlimited Go job", "another handler's limited Go job"} {
		work := fmt.Sprintf("Wait of %s behind %s limited ones", kind, grouped(limited.jobs))
		figures = append(figures, figure{
			work: fmt.Sprintf("%s, running worker, worst of %d", work, runningTries),
			ours: running[i], unit: "ms", against: against, theirs: pluginRunning[i], target: under(250),
		}, figure{
			work: work + ", cold start, start-up included",
			ours: cold[i], unit: "ms", against: against, theirs: pluginCold[i], target: under(250),
		})
	}
	return figures, err
}

func (b *bench) behindGroups(ctx context.Context) ([]figure, error) {
	groups := b.count(1000)
	holders := &backlog{jobs: groups, handler: goHandler, groups: groups, running: true}
	waiting := &backlog{jobs: b.count(100_000), handler: goHandler, groups: groups}
	cold, running, err := b.overtake(ctx, []*backlog{holders, waiting}, overtakers{goHandler, goOtherLimited}, 30*time.Second, func() func() error {
		return b.startWorker(ctx, launch{args: []string{"work", fourSlots}, limit: spent}).stop
	})
	work := fmt.Sprintf("Wait of a Go job behind %s in %s full groups", grouped(waiting.jobs), grouped(groups))
	return []figure{
		{work: fmt.Sprintf("%s, running worker, worst of %d", work, 2*runningTries), ours: max(running[0], running[1]), unit: "ms", target: under(250)},
		{work: work + ", cold start, start-up included", ours: max(cold[0], cold[1]), unit: "ms"},
	}, cmp.Or(err, b.verify(ctx, waiting, 0))
}

// overtake puts jobs behind others: once before the worker starts, and then several times while it runs.
func (b *bench) overtake(ctx context.Context, ahead []*backlog, handlers overtakers, patience time.Duration,
	start func() (stop func() error),
) (cold, running waits, err error) {
	jobs := handlers.jobs("cold")
	if err := b.startWith(ctx, append(ahead, jobs[:]...)...); err != nil {
		return cold, running, err
	}
	since := time.Now()
	stop := start()
	defer func() { err = cmp.Or(stop(), err) }()
	cold, err = b.waitsOf(ctx, jobs, since, patience)

	for try := 0; try < runningTries && err == nil && !math.IsInf(running[0], 1); try++ {
		jobs = handlers.jobs(fmt.Sprint("running", try))
		if err := cmp.Or(pause(ctx, idleGap()), b.add(ctx, jobs[:]...)); err != nil {
			return cold, running, err
		}
		var waited waits
		waited, err = b.waitsOf(ctx, jobs, time.Now(), patience)
		running = waits{max(running[0], waited[0]), max(running[1], waited[1])}
	}
	return cold, running, err
}

func (o overtakers) jobs(tag string) (jobs [2]*backlog) {
	for i, handler := range o {
		jobs[i] = &backlog{jobs: 1, handler: handler, tag: fmt.Sprint(tag, "-", i)}
	}
	return jobs
}

func (b *bench) waitsOf(ctx context.Context, jobs [2]*backlog, since time.Time, patience time.Duration) (waited waits, err error) {
	for i, job := range jobs {
		if waited[i], err = b.waitOf(ctx, job, since, patience); err != nil {
			break
		}
	}
	return waited, err
}
