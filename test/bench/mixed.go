package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// mixedKinds turn some of every hundred quick jobs into others.
var mixedKinds = []struct {
	first, last int
	assignments string
}{
	{1, 1, `payload = '{"wait_ms":200}'`},
	{11, 12, `payload = '{"fail":true}', max_attempts = 1`},
	{21, 22, `handler = 'Bench\\Limited'`},
	{31, 40, `batch_id = 1`},
	{51, 51, `payload = JSON_OBJECT('padding', REPEAT('x', 100000))`},
}

func (b *bench) mixed(ctx context.Context) ([]figure, error) {
	q := &backlog{jobs: b.count(5000), handler: phpHandler}
	err := cmp.Or(b.startWith(ctx, q), b.exec(ctx, `REPLACE INTO wp_queuety_batches (id, total_jobs, pending_jobs, failed_job_ids, options)
		VALUES (1, ?, ?, '[]', '{}')`, q.jobs/10, q.jobs/10))
	for _, kind := range mixedKinds {
		err = cmp.Or(err, b.exec(ctx, `UPDATE wp_queuety_jobs SET `+kind.assignments+` WHERE id % 100 BETWEEN ? AND ?`, kind.first, kind.last))
	}
	if err != nil {
		return nil, err
	}
	worker, err := b.runWorker(ctx, launch{args: []string{"flush", "--workers=16"}, php: true, limit: roomy})
	if err != nil {
		return nil, err
	}
	f := figure{
		work: fmt.Sprintf("A mix of %s PHP jobs at `--workers=16`: 1%% wait 200 ms, 2%% fail, 2%% are limited, 10%% are in a batch, 1%% carry 100 KB", grouped(q.jobs)),
		ours: float64(q.jobs) / worker.elapsed.Seconds(), unit: jobsPerSecond,
	}
	return []figure{f}, b.expectNone(ctx, "jobs that ended wrongly", `SELECT COUNT(*) FROM wp_queuety_jobs, wp_queuety_batches
		WHERE attempts <> 1 OR status <> IF(max_attempts = 1, 'buried', 'completed') OR pending_jobs <> 0`)
}

// starvation blocks one of two workers with slow jobs, which it claims together with hundreds of quick ones.
func (b *bench) starvation(ctx context.Context) ([]figure, error) {
	slow := &backlog{jobs: 1, handler: goHandler, tag: "slow", wait: 3 * time.Second}
	before, after := &backlog{jobs: 1500, handler: goHandler}, &backlog{jobs: 200, handler: goHandler, tag: "quick"}
	second := *slow
	var quick, slowStarts []time.Time
	err := b.during(ctx, b.ours("--workers=2"), 2, limit{}, func() (err error) {
		// The pause makes them all due at once.
		err = cmp.Or(b.exec(ctx, `REPLACE INTO wp_queuety_queue_states (queue, paused) VALUES ('default', TRUE)`),
			b.add(ctx, before, slow, &second, after), b.exec(ctx, `DELETE FROM wp_queuety_queue_states`))
		if err == nil {
			quick, err = b.awaitStarts(ctx, after, time.Now().Add(time.Minute))
		}
		return err
	})
	if err == nil {
		slowStarts, err = b.starts(slow.tag)
	}
	if err != nil {
		return nil, err
	}
	return []figure{{
		work: "Longest wait of 200 quick jobs behind two of 3 s, with two workers of two slots",
		ours: max(milliseconds(quick[len(quick)-1].Sub(slowStarts[0])), 0), unit: "ms", target: under(milliseconds(slow.wait)),
	}}, nil
}

func (b *bench) workflows(ctx context.Context) ([]figure, error) {
	if !b.hasPlugin {
		return nil, nil // setUp has given notice
	}
	const steps = 5
	flows := b.count(200)
	rate := func(who contender, processes int) (float64, error) {
		_, err := b.site.Eval(ctx, fmt.Sprintf(`Queuety\Queuety::pause('default');
			for ($i = 0; $i < %d; $i++) {
				$flow = Queuety\Queuety::workflow('bench');
				for ($step = 0; $step < %d; $step++) {
					$flow->then(Bench\Step::class);
				}
				$flow->dispatch([]);
			}`, flows, steps))
		if err != nil {
			return 0, err
		}
		stop, err := who.start(ctx, processes, limit{})
		if err != nil {
			return 0, err
		}
		err = b.exec(ctx, `DELETE FROM wp_queuety_queue_states`)
		var finished time.Time
		err = cmp.Or(err, poll(ctx, 50*time.Millisecond, time.Now().Add(2*time.Minute), func() (bool, error) {
			completed, err := b.countCompleted(ctx)
			finished = time.Now()
			return completed > steps*(flows-processes), err // one of the plugin's workers that dies strands a workflow
		}))
		starts, traceErr := b.starts("step")
		if err := errors.Join(err, traceErr, stop()); err != nil {
			return 0, err
		}
		return float64(len(starts)) / finished.Sub(starts[0]).Seconds(), b.startWith(ctx)
	}

	f := figure{work: fmt.Sprintf("%d workflows of %d no-op steps, start-up left out", flows, steps), unit: "steps/s"}
	err := b.startWith(ctx)
	if err == nil {
		f.ours, err = rate(b.ours(fourSlots), 1)
	}
	if err == nil {
		err = b.againstBestPlugin(&f, func(processes int) (float64, error) { return rate(b.plugin(), processes) })
	}
	return []figure{f}, err
}

func (b *bench) expectNone(ctx context.Context, what, query string) error {
	var found int
	if err := b.db.SQL.GetContext(ctx, &found, query); err != nil || found == 0 {
		return err
	}
	return fmt.Errorf("%d %s", found, what)
}
