package main

import (
	"context"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/queuety-worker/queuety-worker/internal/rig"
)

// distant puts a proxy before the database that holds back each request.
func (b *bench) distant(ctx context.Context) ([]figure, error) {
	proxy, err := rig.StartProxy(ctx, b.server.Port)
	if err != nil {
		return nil, err
	}
	defer proxy.Close()
	proxy.Delay(time.Millisecond)
	config, err := mysql.ParseDSN(b.db.DSN)
	if err != nil {
		return nil, err
	}
	config.Addr = fmt.Sprint("127.0.0.1:", proxy.Port)

	var figures []figure
	for _, load := range []struct {
		slots string
		jobs  int
	}{{fourSlots, b.count(goBacklog)}, {"--workers=1", b.count(300)}} {
		var rates []float64
		for _, dsn := range []string{config.FormatDSN(), b.db.DSN} {
			q := &backlog{jobs: load.jobs, handler: goHandler}
			if err := b.startWith(ctx, q); err != nil {
				return nil, err
			}
			run, err := b.flush(ctx, q, launch{args: []string{load.slots}, dsn: dsn})
			if err != nil {
				return nil, err
			}
			rates = append(rates, run.rate)
		}
		figures = append(figures, figure{
			work: fmt.Sprintf("%s, `%s`, database 1 ms away", noOps("Go", load.jobs), load.slots),
			ours: rates[0], unit: jobsPerSecond, against: "ours on loopback", theirs: rates[1],
		})
	}
	return figures, nil
}
