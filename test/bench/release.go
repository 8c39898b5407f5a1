package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
)

// releasePairs is how many times the two programs take turns. The pair with the median ratio is reported.
const releasePairs = 3

func (b *bench) release(ctx context.Context) ([]figure, error) {
	if b.baseline == "" {
		fmt.Fprintln(os.Stderr, "NOTICE: the section release is skipped: it needs --baseline")
		return nil, nil
	}
	rounds := make([][]figure, releasePairs)
	for pair := range rounds {
		for _, q := range []*backlog{{jobs: b.count(goBacklog), handler: goHandler}, {jobs: b.count(10_000), handler: phpHandler}} {
			var rates [2]float64
			for turn := range 2 {
				who := (pair + turn) % 2 // neither always goes first
				if err := cmp.Or(b.startWith(ctx, q), b.dropOwnTables(ctx)); err != nil {
					return nil, err
				}
				run, err := b.flush(ctx, q, launch{args: []string{fourSlots}, program: []string{b.worker, b.baseline}[who]})
				if err != nil {
					return nil, err
				}
				rates[who] = run.rate
			}
			rounds[pair] = append(rounds[pair], figure{
				work: noOps(languages[q.handler], q.jobs), ours: rates[0], unit: jobsPerSecond,
				against: "the baseline", theirs: rates[1], target: ratioAtLeast(map[string]float64{goHandler: 0.95, phpHandler: 0.8}[q.handler]),
			})
		}
	}
	return combine(rounds), b.dropOwnTables(ctx)
}

// dropOwnTables lets each program make its own, since their formats may differ.
func (b *bench) dropOwnTables(ctx context.Context) error {
	var tables []string
	err := b.db.SQL.SelectContext(ctx, &tables, `SHOW TABLES LIKE 'wp_queuety_worker_%'`)
	if err != nil || len(tables) == 0 {
		return err
	}
	return b.exec(ctx, "DROP TABLE "+strings.Join(tables, ", "))
}
