package main

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// slowLoad is many handlers that mostly wait, as those that call an API do.
type slowLoad struct {
	language, handler string
	slots             int
	wait              time.Duration
	// The rate is taken from warmUp after the worker's start, for period.
	warmUp, period time.Duration
}

func (l slowLoad) String() string {
	return fmt.Sprintf("%s %s handlers that each wait %s", grouped(l.slots), l.language, l.wait)
}

// slowRun is what a slowLoad measured.
type slowRun struct {
	rate        figure
	pssMB       float64
	connections int
}

func (b *bench) slowPHP(ctx context.Context) ([]figure, error) {
	load := slowLoad{"PHP", phpHandler, b.count(200), 500 * time.Millisecond, 7 * time.Second, 2 * time.Second}
	run, err := b.runSlow(ctx, load)
	return []figure{run.rate, {work: load.String() + ": memory of all processes (PSS)", ours: run.pssMB, unit: "MB", target: under(1500)}}, err
}

func (b *bench) slowGo(ctx context.Context) ([]figure, error) {
	load := slowLoad{"Go", goHandler, b.count(5000), time.Second, 2 * time.Second, b.span(6 * time.Second)}
	run, err := b.runSlow(ctx, load)
	return []figure{run.rate, {work: load.String() + ": most database connections", ours: float64(run.connections), target: atMost(10), worst: true}}, err
}

func (b *bench) runSlow(ctx context.Context, load slowLoad) (run slowRun, err error) {
	waves := int((load.warmUp+load.period)/load.wait) + 2
	q := &backlog{jobs: load.slots * waves, handler: load.handler, tag: "slow", wait: load.wait}
	if err := b.startWith(ctx, q); err != nil {
		return run, err
	}
	worker := b.startWorker(ctx, launch{args: []string{"work", fmt.Sprint("--workers=", load.slots)}, php: load.handler == phpHandler})
	defer worker.kill()

	from := worker.started.Add(load.warmUp)
	for time.Since(from) < load.period {
		connections, err := b.workerConnections(ctx)
		if err := cmp.Or(err, pause(ctx, 100*time.Millisecond)); err != nil {
			return run, err
		}
		run.connections = max(run.connections, connections)
	}
	run.pssMB = worker.pssMB()
	if err := worker.stop(); err != nil {
		return run, err
	}

	starts, err := b.verifyTraced(ctx, q)
	run.rate = figure{
		work: fmt.Sprintf("%s, from %s to %s after the start", load, load.warmUp, load.warmUp+load.period),
		ours: rateBetween(starts, load.wait, from, load.period), unit: jobsPerSecond,
		against: "the ideal", theirs: float64(load.slots) / load.wait.Seconds(), target: ratioAtLeast(0.9),
	}
	return run, err
}

// workerConnections counts those of the site's database user, less the benchmark's own.
func (b *bench) workerConnections(ctx context.Context) (n int, err error) {
	err = b.server.Root.GetContext(ctx, &n, "SELECT COUNT(*) FROM information_schema.processlist WHERE user = ?", b.db.User)
	return n - b.db.SQL.Stats().OpenConnections, err
}
