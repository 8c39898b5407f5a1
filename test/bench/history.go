package main

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// roomy is checked for every job, and never reached.
var roomy = limit{1_000_000, time.Hour}

// history has both measures that need a long log, since writing it takes most of their time.
func (b *bench) history(ctx context.Context) ([]figure, error) {
	logs, large := b.count(5_000_000), &backlog{jobs: b.count(1_000_000), handler: goHandler}
	clean, err := b.drain(ctx, goHandler, b.count(goBacklog))
	if err != nil {
		return nil, err
	}
	firstClean, laterClean, err := b.limitChecks(ctx, 0)
	if err != nil {
		return nil, err
	}
	first, later, err := b.limitChecks(ctx, logs)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(b.add(ctx, large), b.analyze(ctx)); err != nil {
		return nil, err
	}
	run, err := b.flush(ctx, large, launch{args: []string{fourSlots}})

	beside := fmt.Sprintf(", with %s log rows", grouped(logs))
	return []figure{
		{work: "A first limit check (all of `limit list`)" + beside, ours: first, unit: "ms", against: "with none", theirs: firstClean},
		{
			work: "Limited Go jobs at `--workers=1`, one check each" + beside, ours: later, unit: jobsPerSecond,
			against: "with none", theirs: laterClean, target: ratioAtLeast(0.8),
		},
		{
			work: noOps("Go", large.jobs) + beside, ours: run.rate, unit: jobsPerSecond,
			against: "ours on clean tables", theirs: clean.rate, target: ratioAtLeast(0.8),
		},
		peakMemory(noOps("Go", large.jobs), run),
	}, err
}

// limitChecks times checks for the handler that owns all the log rows. It leaves those in place.
func (b *bench) limitChecks(ctx context.Context, logs int) (firstMillis, rate float64, err error) {
	q := &backlog{jobs: b.count(2000), handler: goLimited}
	if err := cmp.Or(b.startWith(ctx), b.addHistory(ctx, q.handler, logs), b.add(ctx, q)); err != nil {
		return 0, 0, err
	}
	list, err := b.runWorker(ctx, launch{args: []string{"limit", "list"}, limit: roomy})
	if err != nil {
		return 0, 0, err
	}
	run, err := b.flush(ctx, q, launch{args: []string{"--workers=1"}, limit: roomy})
	return milliseconds(list.elapsed), run.rate, err
}
