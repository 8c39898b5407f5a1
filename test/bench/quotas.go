package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// The handlers that call the API, and are under the quota beside goHandler.
const (
	goCaller      = "call"
	goOtherCaller = "other_call"
	phpCaller     = `Bench\Call`
)

// setQuota must come after startWith, which empties its table.
func (b *bench) setQuota(ctx context.Context, windows ...limit) error {
	args := []string{"quota", "set", "api", "--per=key", "--units=units", "--handlers=" + strings.Join([]string{goHandler, goCaller, goOtherCaller, phpCaller}, ",")}
	for _, l := range windows {
		args = append(args, fmt.Sprintf("%d/%s", l.runs, l.window))
	}
	_, err := b.runWorker(ctx, launch{args: args})
	return err
}

// callAPI has a fleet of four work on the backlogs, under a quota that has the API's limits, for as long as watch takes.
func (b *bench) callAPI(ctx context.Context, a *api, backlogs []*backlog, watch func(fleet []*process, start func() *process) error) error {
	return a.serve(ctx, func() (err error) {
		if err := cmp.Or(b.startWith(ctx), b.setQuota(ctx, a.windows...)); err != nil {
			return err
		}
		start := func() *process { return b.startWorker(ctx, launch{args: []string{"work", fourSlots}, php: true}) }
		fleet := []*process{start(), start(), start(), start()}
		err = fleet[3].settle(ctx)
		for _, q := range backlogs {
			q.url = a.url
			err = cmp.Or(err, b.add(ctx, q))
		}
		if err == nil {
			err = watch(fleet, start)
		}
		for _, worker := range fleet {
			err = errors.Join(err, worker.stop())
		}
		return err
	})
}

func (b *bench) quotaUnderKills(ctx context.Context) ([]figure, error) {
	const keys, kills = 20, 5
	a := &api{windows: []limit{{6, time.Second}, {20, 5 * time.Second}}, failEvery: 3}
	var backlogs []*backlog
	for range 20 {
		for _, handler := range []string{goCaller, goOtherCaller, phpCaller} {
			backlogs = append(backlogs, &backlog{jobs: 3 * keys, handler: handler, keys: keys, mostUnits: 3, wait: 100 * time.Millisecond})
		}
	}
	err := b.callAPI(ctx, a, backlogs, func(fleet []*process, start func() *process) error {
		for i := range kills {
			// The workers are busiest as the long window opens again.
			if err := pause(ctx, b.span(2700*time.Millisecond)); err != nil {
				return err
			}
			fleet[i%len(fleet)].kill()
			fleet[i%len(fleet)] = start()
		}
		return cmp.Or(pause(ctx, b.span(20*time.Second)), a.awaitCalls(ctx, 10*keys))
	})
	return []figure{{
		work: fmt.Sprintf("Units over a quota at the API, in %s calls: 4 workers, 3 handlers, 2 windows, %d keys, a third failing, %d kills", grouped(a.total), keys, kills),
		ours: float64(a.over), unit: "units", target: none, worst: true,
	}}, err
}

func (b *bench) quotaAllowance(ctx context.Context) ([]figure, error) {
	const keys = 5
	l := limit{b.count(30), b.span(3 * time.Second)}
	a := &api{windows: []limit{l}}
	q := &backlog{jobs: 5 * keys * l.runs, handler: phpCaller, keys: keys}
	if err := b.callAPI(ctx, a, []*backlog{q}, func([]*process, func() *process) error { return a.awaitCalls(ctx, q.jobs) }); err != nil {
		return nil, err
	} else if a.over > 0 {
		return nil, fmt.Errorf("the API got %d calls too many", a.over)
	}
	used := 0.0
	for _, calls := range a.calls {
		starts := make([]time.Time, len(calls))
		for i, call := range calls {
			starts[i] = call.at
		}
		used += percentUsed(starts, l) / keys
	}
	return []figure{{work: fmt.Sprintf("Allowance used of a quota of %s for each of %d keys, PHP jobs, 4 workers", l, keys), ours: used, unit: "%", target: atLeast(95)}}, nil
}

func (b *bench) quotaHold(ctx context.Context) ([]figure, error) {
	a := &api{windows: []limit{{1_000_000, time.Second}}, refuseAt: 200}
	q := &backlog{jobs: 2000, handler: phpCaller, keys: 2, wait: 20 * time.Millisecond}
	err := b.callAPI(ctx, a, []*backlog{q}, func([]*process, func() *process) error {
		return cmp.Or(a.awaitCalls(ctx, a.refuseAt), pause(ctx, 2*holdSeconds*time.Second))
	})
	var last time.Duration
	resumed := false
	for _, call := range a.calls[a.refusedKey] {
		after := call.at.Sub(a.refusedAt)
		if resumed = after >= holdSeconds*time.Second; !resumed {
			last = max(last, after)
		}
	}
	if err == nil && !resumed {
		err = errors.New("the key's jobs did not go on after the hold")
	}
	return []figure{{work: "From a 429 to the last call of its key during the hold, PHP jobs, 4 workers", ours: milliseconds(last), unit: "ms", target: under(100), worst: true}}, err
}

// quotaBehind measures keys that stay full, and keys and groups that keep coming free.
func (b *bench) quotaBehind(ctx context.Context) (figures []figure, err error) {
	keys, jobs := b.count(1000), b.count(100_000)
	for _, c := range []struct {
		kind    string
		window  time.Duration
		waiting *backlog
		slots   int
	}{
		{"full keys", time.Hour, &backlog{keys: keys}, 4},
		{"keys that each free a place every 4 s", 4 * time.Second, &backlog{keys: keys, inRuns: true}, 64},
		{"groups whose jobs take 2 s", time.Hour, &backlog{groups: keys, inRuns: true, wait: 2 * time.Second}, keys + 64},
	} {
		c.waiting.jobs, c.waiting.handler, c.waiting.tag = jobs, goHandler, "waiting"
		err := b.startWith(ctx, c.waiting)
		if err == nil && c.waiting.keys > 0 {
			err = b.setQuota(ctx, limit{1, c.window})
		}
		if err != nil {
			return nil, err
		}
		worker := b.startWorker(ctx, launch{args: []string{"work", fmt.Sprint("--workers=", c.slots)}})
		worst, err := b.worstFreshWait(ctx, keys)
		worker.kill()
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure{
			work: fmt.Sprintf("Wait of a fresh Go job behind %s in %s %s, running worker, worst of %d", grouped(jobs), grouped(keys), c.kind, 4*runningTries),
			ours: worst, unit: "ms", target: under(250),
		})
	}
	return figures, nil
}

// worstFreshWait adds jobs with keys of their own, one by one. The first only shows that the worker has read the backlog.
func (b *bench) worstFreshWait(ctx context.Context, keys int) (worst float64, err error) {
	for try := range 1 + 4*runningTries {
		fresh := &backlog{jobs: 1, handler: goHandler, tag: fmt.Sprint("fresh", try), keys: 1, firstKey: keys + try}
		if err := cmp.Or(pause(ctx, idleGap()), b.add(ctx, fresh)); err != nil {
			return 0, err
		}
		waited, err := b.waitOf(ctx, fresh, time.Now(), 30*time.Second)
		if err != nil {
			return 0, err
		} else if try > 0 {
			worst = max(worst, waited)
		}
	}
	return worst, nil
}

func (b *bench) quotaThroughput(ctx context.Context) (figures []figure, err error) {
	jobs, keys := b.count(goBacklog), b.count(1000)
	rate := func(keys int, prepare func() error) (float64, error) {
		q := &backlog{jobs: jobs, handler: goHandler, keys: keys}
		if err := cmp.Or(b.startWith(ctx, q), prepare()); err != nil {
			return 0, err
		}
		run, err := b.flush(ctx, q, launch{args: []string{"--workers=64"}})
		return run.rate, err
	}
	free, err := rate(keys, func() error { return nil })
	if err != nil {
		return nil, err
	}
	roomy := func() error { return b.setQuota(ctx, limit{1000, time.Second}, limit{1000, 10 * time.Second}) }
	const steps = 300
	withHistory := func() error {
		return cmp.Or(b.setQuota(ctx, limit{100, time.Minute}, limit{10_000, 24 * time.Hour}),
			b.exec(ctx, `INSERT INTO wp_queuety_worker_quota_keys (meter, series, spent, ended_at, keep_ms)
				SELECT CONCAT('api:', n), n + 1, ?, UTC_TIMESTAMP(), 86400000 FROM numbers WHERE n < ?`, steps, keys),
			b.exec(ctx, `INSERT INTO wp_queuety_worker_quota_spends (series, ended_at, spent, units, expires_at)
				SELECT series, ended_at - INTERVAL (? - n) * 4 MINUTE, n, 1, ended_at + INTERVAL 1 DAY
				FROM wp_queuety_worker_quota_keys, numbers WHERE n BETWEEN 1 AND ?`, steps, steps))
	}
	for _, c := range []struct {
		kind    string
		keys    int
		prepare func() error
	}{
		{grouped(keys) + " keys", keys, roomy},
		{"a key for each job", jobs, roomy},
		{fmt.Sprintf("%s keys with %s calls in a window of a day", grouped(keys), grouped(keys*steps)), keys, withHistory},
	} {
		ours, err := rate(c.keys, c.prepare)
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure{
			work: "No-op Go jobs under a quota with room, `--workers=64`, " + c.kind, ours: ours, unit: jobsPerSecond,
			against: "no quota", theirs: free, target: ratioAtLeast(0.5),
		})
	}
	return figures, nil
}
