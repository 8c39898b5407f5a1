package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/queuety-worker/queuety-worker/test/rig"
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

	far, farErr := roundTrip(ctx, config.FormatDSN())
	near, nearErr := roundTrip(ctx, b.db.DSN)
	if err := cmp.Or(farErr, nearErr); err != nil {
		return nil, err
	}
	figures := []figure{{work: "A round trip to a database behind a delay of 1 ms", ours: far, unit: "ms", against: "on loopback", theirs: near}}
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
			work: fmt.Sprintf("%s, `%s`, through that delay", noOps("Go", load.jobs), load.slots),
			ours: rates[0], unit: jobsPerSecond, against: "ours on loopback", theirs: rates[1],
		})
	}
	return figures, nil
}

// roundTrip is the median time of a ping, in milliseconds.
func roundTrip(ctx context.Context, dsn string) (float64, error) {
	pool, err := sql.Open("mysql", dsn)
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	times := make([]float64, 101)
	for i := range times {
		started := time.Now()
		if err := pool.PingContext(ctx); err != nil {
			return 0, err
		}
		times[i] = milliseconds(time.Since(started))
	}
	return median(times), nil
}
