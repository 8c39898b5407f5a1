package main

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

func (b *bench) window(ctx context.Context) ([]figure, error) {
	const processes = 8
	l := limit{20, b.span(10 * time.Second)}
	f := figure{
		work: fmt.Sprintf("Most starts in a window under a limit of %s, %d worker processes, jobs of 200 ms", l, processes),
		unit: "starts", target: atMost(float64(l.runs)), worst: true,
	}
	err := b.compare(&f, b.ours(fourSlots), func(who contender) (float64, error) {
		q := &backlog{jobs: 500, handler: phpLimited, tag: "limited", wait: 200 * time.Millisecond}
		// The jobs come once all workers are up, so that all compete for the first window.
		err := b.during(ctx, who, processes, l, func() error { return cmp.Or(b.add(ctx, q), pause(ctx, l.window*11/5)) })
		if err != nil {
			return 0, err
		}
		starts, err := b.starts(q.tag)
		if len(starts) < l.runs {
			return 0, cmp.Or(err, fmt.Errorf("only %d jobs started", len(starts)))
		}
		return float64(worstWindow(starts, l.window)), who.verify(ctx, q, len(starts))
	})
	return []figure{f}, err
}

func (b *bench) allowance(ctx context.Context) ([]figure, error) {
	short := limit{b.count(30), b.span(3 * time.Second)}
	shortFigure := figure{work: fmt.Sprintf("Allowance used of %s, PHP jobs", short), unit: "%", target: atLeast(95)}
	err := b.compare(&shortFigure, b.ours(fourSlots), func(who contender) (float64, error) {
		return b.percentOfAllowance(ctx, who, &backlog{jobs: 4 * short.runs, handler: phpLimited}, short)
	})
	if err != nil {
		return nil, err
	}

	large := limit{b.count(10_000), b.span(10 * time.Second)}
	q := backlog{jobs: 3 * large.runs, handler: phpLimited}
	slots := fmt.Sprint("--workers=", b.count(64))
	largeFigure := figure{work: fmt.Sprintf("Allowance used of %s, PHP jobs, `%s`", large, slots), unit: "%", target: atLeast(95)}
	if largeFigure.ours, err = b.percentOfAllowance(ctx, b.ours(slots), new(q), large); err != nil {
		return nil, err
	}
	// The plugin's worker is too slow to reach this limit, so its share follows from its rate.
	err = b.againstBestPlugin(&largeFigure, func(processes int) (float64, error) {
		rate, err := b.samplePlugin(ctx, q, processes, large)
		return 100 * rate * large.window.Seconds() / float64(large.runs), err
	})
	return []figure{shortFigure, largeFigure}, err
}

// percentOfAllowance gives a running worker a backlog of several windows.
func (b *bench) percentOfAllowance(ctx context.Context, who contender, q *backlog, l limit) (float64, error) {
	q.tag = "limited"
	var starts []time.Time
	err := b.during(ctx, who, 1, l, func() (err error) {
		if err = b.add(ctx, q); err == nil {
			starts, err = b.awaitStarts(ctx, q, time.Now().Add(5*time.Minute))
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	if worst := worstWindow(starts, l.window); who.exact && worst > l.runs {
		return 0, fmt.Errorf("%d jobs started in one window under a limit of %s", worst, l)
	}
	return percentUsed(starts, l), who.verify(ctx, q, q.jobs)
}
