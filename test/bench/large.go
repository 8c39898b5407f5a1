package main

import (
	"cmp"
	"context"
	"fmt"
)

// large puts a small job behind some with large payloads.
func (b *bench) large(ctx context.Context) (figures []figure, err error) {
	for _, slots := range []string{fourSlots, "--workers=64"} {
		large := &backlog{jobs: b.count(60), handler: goHandler, padding: b.count(8 << 20)}
		small := &backlog{jobs: 1, handler: goHandler, tag: "small"}
		if err := b.startWith(ctx, large, small); err != nil {
			return nil, err
		}
		worker, err := b.runWorker(ctx, launch{args: []string{"flush", slots}})
		if err != nil {
			return nil, err
		}
		starts, err := b.verifyTraced(ctx, small)
		if err := cmp.Or(err, b.verify(ctx, large, large.jobs)); err != nil {
			return nil, err
		}
		work := fmt.Sprintf("A small Go job behind %d of %s MB, %s: ", large.jobs, formatNumber(float64(large.padding)/(1<<20)), slots)
		figures = append(figures,
			figure{work: work + "wait, start-up included", ours: milliseconds(starts[0].Sub(worker.started)), unit: "ms"},
			figure{work: work + "peak memory", ours: worker.peakMB, unit: "MB"})
	}
	return figures, nil
}
