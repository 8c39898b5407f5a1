package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	jobsPerSecond = "jobs/s"
	// goBacklog is the size at which Go jobs are compared.
	goBacklog = 30_000
)

// drained is the outcome of one flush.
type drained struct {
	rate, peakMB float64
}

// flush drains a backlog that is already in the table.
func (b *bench) flush(ctx context.Context, q *backlog, how launch) (drained, error) {
	how.args, how.php = append(how.args, "flush"), q.handler == phpHandler
	worker, err := b.runWorker(ctx, how)
	if err != nil {
		return drained{}, err
	}
	return drained{float64(q.jobs) / worker.elapsed.Seconds(), worker.peakMB}, b.verify(ctx, q, q.jobs)
}

// drain flushes no-op jobs from otherwise empty tables.
func (b *bench) drain(ctx context.Context, handler string, jobs int) (drained, error) {
	q := &backlog{jobs: jobs, handler: handler}
	if err := b.startWith(ctx, q); err != nil {
		return drained{}, err
	}
	return b.flush(ctx, q, launch{args: []string{fourSlots}})
}

func noOps(language string, jobs int) string {
	return fmt.Sprintf("No-op %s jobs, backlog %s", language, grouped(jobs))
}

func peakMemory(work string, run drained) figure {
	return figure{work: work + ": peak memory of the Go process", ours: run.peakMB, unit: "MB", target: under(64)}
}

func (b *bench) goThroughput(ctx context.Context) ([]figure, error) {
	jobs := b.count(goBacklog)
	bare, err := b.bareRate(ctx, jobs)
	if err != nil {
		return nil, err
	}
	run, err := b.drain(ctx, goHandler, jobs)
	if err != nil {
		return nil, err
	}
	base, err := b.drain(ctx, goHandler, b.count(10_000))
	if err != nil {
		return nil, err
	}
	return b.withLargeBacklog(ctx, "Go", goHandler, base, figure{
		work: noOps("Go", jobs), ours: run.rate, unit: jobsPerSecond,
		against: "bare batched SQL", theirs: bare, target: ratioAtLeast(0.75),
	})
}

func (b *bench) phpThroughput(ctx context.Context) ([]figure, error) {
	jobs := b.count(10_000)
	base, err := b.drain(ctx, phpHandler, jobs)
	if err != nil {
		return nil, err
	}
	f := figure{work: noOps("PHP", jobs), ours: base.rate, unit: jobsPerSecond}
	err = b.againstBestPlugin(&f, func(processes int) (float64, error) {
		return b.samplePlugin(ctx, backlog{jobs: jobs, handler: phpHandler}, processes, limit{})
	})
	if err != nil {
		return nil, err
	}
	return b.withLargeBacklog(ctx, "PHP", phpHandler, base, f)
}

// withLargeBacklog adds to a section's first figure those of a backlog ten times that of base.
func (b *bench) withLargeBacklog(ctx context.Context, language, handler string, base drained, first figure) ([]figure, error) {
	jobs := b.count(100_000)
	large, err := b.drain(ctx, handler, jobs)
	return []figure{first, {
		work: noOps(language, jobs), ours: large.rate, unit: jobsPerSecond,
		against: "ours at " + grouped(jobs/10), theirs: base.rate, target: ratioAtLeast(0.8),
	}, peakMemory(noOps(language, jobs), large)}, err
}

const burstJobs = 300

func (b *bench) burst(ctx context.Context) ([]figure, error) {
	rate, err := b.burstRate(ctx, b.ours(fourSlots), 1)
	if err != nil {
		return nil, err
	}
	f := figure{
		work: noOps("PHP", burstJobs) + ", start-up left out (first handler to last commit)",
		ours: rate, unit: jobsPerSecond, target: ratioAtLeast(10),
	}
	err = b.againstBestPlugin(&f, func(processes int) (float64, error) { return b.burstRate(ctx, b.plugin(), processes) })
	return []figure{f}, err
}

// burstRate gives a backlog to workers that are already running.
func (b *bench) burstRate(ctx context.Context, who contender, processes int) (float64, error) {
	q := &backlog{jobs: burstJobs, handler: phpHandler, tag: "burst"}
	var finished time.Time
	err := b.during(ctx, who, processes, limit{}, func() error {
		if err := b.add(ctx, q); err != nil {
			return err
		}
		// Among several of the plugin's workers, one that dies of a deadlock strands its job.
		return poll(ctx, 2*time.Millisecond, time.Now().Add(time.Minute), func() (bool, error) {
			// Counting the rows this often would take a quarter of a core from the workers, so it waits for the last start.
			if starts, err := b.starts(q.tag); err != nil || len(starts) <= q.jobs-processes {
				return false, err
			}
			completed, err := b.countCompleted(ctx)
			finished = time.Now()
			return completed > q.jobs-processes, err
		})
	})
	if err != nil {
		return 0, err
	}
	starts, err := b.starts(q.tag)
	if err != nil {
		return 0, err
	}
	return burstJobs / finished.Sub(starts[0]).Seconds(), who.verify(ctx, q, q.jobs)
}

func (b *bench) blocked(ctx context.Context) ([]figure, error) {
	jobs, obstacles := b.count(goBacklog), b.count(100_000)
	clean, err := b.drain(ctx, goHandler, jobs)
	if err != nil {
		return nil, err
	}
	var figures []figure
	for _, kind := range []struct {
		name string
		backlog
	}{
		{"delayed", backlog{jobs: obstacles, handler: goHandler, delayed: true}},
		{"blocked", backlog{jobs: obstacles, handler: goHandler, dependsOn: new(1)}},
		{"foreign", backlog{jobs: obstacles, handler: phpHandler}},
	} {
		parent, q := &backlog{jobs: 1, handler: goHandler, delayed: true}, &backlog{jobs: jobs, handler: goHandler}
		if err := b.startWith(ctx, parent, &kind.backlog, q); err != nil {
			return nil, err
		}
		run, err := b.flush(ctx, q, launch{args: []string{fourSlots}})
		if err := cmp.Or(err, b.verify(ctx, &kind.backlog, 0)); err != nil {
			return nil, err
		}
		figures = append(figures, figure{
			work: fmt.Sprintf("%s, behind %s %s jobs", noOps("Go", jobs), grouped(obstacles), kind.name),
			ours: run.rate, unit: jobsPerSecond, against: "ours on clean tables", theirs: clean.rate, target: ratioAtLeast(0.8),
		})
	}
	return figures, nil
}

func (b *bench) fleet(ctx context.Context) ([]figure, error) {
	q := &backlog{jobs: b.count(goBacklog), handler: goHandler}
	alone, err := b.drain(ctx, q.handler, q.jobs)
	if err := cmp.Or(err, b.startWith(ctx, q)); err != nil {
		return nil, err
	}
	var workers [4]*process
	for i := range workers {
		workers[i] = b.startWorker(ctx, launch{args: []string{"flush", fourSlots}})
	}
	deadlocks := 0
	for _, worker := range workers {
		err = errors.Join(err, worker.wait())
		deadlocks += strings.Count(strings.ToLower(worker.output.String()), "deadlock")
	}
	rate := float64(q.jobs) / time.Since(workers[0].started).Seconds()
	return []figure{
		{
			work: noOps("Go", q.jobs) + ", four workers", ours: rate, unit: jobsPerSecond,
			against: "one of ours", theirs: alone.rate, target: ratioAtLeast(0.9),
		},
		{work: "Four workers: deadlocks in their output", ours: float64(deadlocks), target: none, worst: true},
	}, cmp.Or(err, b.verify(ctx, q, q.jobs))
}
