package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"
)

func (b *bench) quotaRestart(ctx context.Context) ([]figure, error) {
	few, err := b.restartAmong(ctx, b.count(10_000))
	if err != nil {
		return nil, err
	}
	few[0].target, few[1].target = under(3000), under(10)
	many, err := b.restartAmong(ctx, b.count(100_000))
	if err != nil {
		return nil, err
	}
	many[0].against, many[0].theirs, many[0].target = "a tenth of the keys", few[0].ours, linear
	return append(few, many...), nil
}

// restartAmong starts a worker where each key has used its 1/1h and has a job waiting, and another job stands behind them all.
func (b *bench) restartAmong(ctx context.Context, keys int) ([]figure, error) {
	waiting, other := &backlog{jobs: keys, handler: goHandler, keys: keys}, &backlog{jobs: 1, handler: goOtherLimited, tag: "other"}
	if err := cmp.Or(b.startWith(ctx, waiting, other), b.setQuota(ctx, limit{1, time.Hour}),
		b.exec(ctx, `INSERT INTO wp_queuety_worker_quota_keys (meter, series, spent, units, ended_at, keep_ms)
			SELECT CONCAT('api:', n), CRC32(n) << 20 | n, 1, 1, UTC_TIMESTAMP(), 3600000 FROM numbers WHERE n < ?`, keys),
		b.exec(ctx, `INSERT INTO wp_queuety_worker_quota_spends (series, ended_at, spent, units, expires_at)
			SELECT series, ended_at, spent, units, ended_at + INTERVAL 1 HOUR FROM wp_queuety_worker_quota_keys ORDER BY series`)); err != nil {
		return nil, err
	}
	worker := b.startWorker(ctx, launch{args: []string{"work", fourSlots}, limit: spent})
	defer worker.kill()
	waited, err := b.waitOf(ctx, other, worker.started, time.Minute)
	if err := cmp.Or(err, pause(ctx, time.Second)); err != nil {
		return nil, err
	}

	// The benchmark's family has the worker and the database.
	period, both := b.span(10*time.Second), &process{pid: os.Getpid()}
	ours, all := worker.cpu(), both.cpu()
	err = pause(ctx, period)
	ours, all = worker.cpu()-ours, both.cpu()-all
	among := fmt.Sprintf("%s full keys", grouped(keys))
	return []figure{
		{work: "Wait of a Go job behind " + among + ", cold start, start-up included", ours: waited, unit: "ms"},
		{work: "An idle worker among " + among + ": its CPU", ours: 100 * ours.Seconds() / period.Seconds(), unit: "% of a core"},
		{work: "An idle worker among " + among + ": the database's CPU", ours: 100 * (all - ours).Seconds() / period.Seconds(), unit: "% of a core"},
	}, cmp.Or(err, worker.stop(), b.verify(ctx, waiting, 0))
}
