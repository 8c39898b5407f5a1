package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// shopWork is a kind of job of php/shop.php.
type shopWork struct {
	name string
	// handlers take the jobs in turn.
	handlers []string
	// backlog is 5 s of jobs or more, since a process takes only those that were there before its boot.
	backlog int
	// grouped puts all jobs into one concurrency group of one.
	grouped bool
	// addItem is the PHP function that makes a product or an order for it, if it needs any.
	addItem string
	// check, if set, looks for the effects of the jobs that say that they ran.
	check func(*shop, context.Context, []shopJob) error
}

var (
	productSaves = shopWork{name: "product saves", handlers: []string{`Bench\SaveProduct`}, backlog: 1500, addItem: `Bench\addProduct`, check: (*shop).checkPrices}
	orderReads   = shopWork{name: "order reads", handlers: []string{`Bench\ReadOrder`}, backlog: 4000, addItem: `Bench\addOrder`}
	apiCalls     = shopWork{name: "API calls of 1 s", handlers: []string{`Bench\CallApi`}, backlog: 1000, check: (*shop).checkCalls}
)

func quickHandlers(n int) shopWork {
	work := shopWork{name: fmt.Sprint(n, " quick handlers in turn"), backlog: 20_000}
	for i := range n {
		work.handlers = append(work.handlers, fmt.Sprint(`Bench\Quick`, i))
	}
	return work
}

// shopSections has each section without Redis and with it.
func shopSections() (sections []section) {
	for _, s := range []struct {
		name, about string
		measure     func(*shop, context.Context) ([]figure, error)
	}{
		{"save-1", "product saves in 1 process", func(s *shop, ctx context.Context) ([]figure, error) { return s.saves(ctx, 1) }},
		{"save-4", "product saves in 4 processes", func(s *shop, ctx context.Context) ([]figure, error) { return s.saves(ctx, 4) }},
		{"actions", "2,000 actions of 100 ms in ten groups, against ten of Action Scheduler's runners", (*shop).actions},
		{"actions-due", "200,000 due actions, against Action Scheduler's runner", (*shop).manyActions},
		{"actions-old", "the cleanup of a million old actions", (*shop).oldActions},
		{"events", "1,000 and 10,000 due events of WP-Cron, against wp-cron.php", (*shop).events},
		{"order", "order reads in 4 processes", func(s *shop, ctx context.Context) ([]figure, error) { return s.reported(ctx, orderReads) }},
		{"api", "API calls of 1 s in 4 processes", func(s *shop, ctx context.Context) ([]figure, error) { return s.reported(ctx, apiCalls) }},
		{"api-100", "API calls of 1 s in 100 slots", (*shop).manyCalls},
		{"isolate", "product saves with --isolate in 4 processes", (*shop).isolated},
		{"turns", "ten quick handlers in turn in 4 processes", (*shop).handlersInTurn},
		{"group", "product saves in a concurrency group of one, in 4 processes", (*shop).groupOfOne},
		{"trickle", "the pick-up and the CPU time of jobs that come one by one", (*shop).trickle},
		{"chain", "one link of a chain", (*shop).chain},
	} {
		sections = append(sections,
			section{s.name, "on a shop, " + s.about, onShop(false, s.measure)},
			section{s.name + "-redis", "on a shop with Redis, " + s.about, onShop(true, s.measure)})
	}
	return sections
}

func (s *shop) saves(ctx context.Context, processes int) ([]figure, error) {
	bare, plugin := ratioAtLeast(1), anyRatio
	if processes == 1 {
		bare, plugin = ratioAtLeast(0.85), ratioAtLeast(1)
	}
	return s.race(ctx, productSaves, processes, s.ourWorker(), rival{s.bareLoop(), bare}, rival{s.pluginWorker(), plugin})
}

func (s *shop) reported(ctx context.Context, work shopWork) ([]figure, error) {
	return s.race(ctx, work, 4, s.ourWorker(), rival{s.bareLoop(), anyRatio}, rival{s.pluginWorker(), anyRatio})
}

func (s *shop) isolated(ctx context.Context) ([]figure, error) {
	shared := s.ourWorker()
	shared.name = "ours without it"
	return s.race(ctx, productSaves, 4, s.ourWorker("--isolate"), rival{s.bareLoop(), anyRatio}, rival{shared, anyRatio})
}

func (s *shop) handlersInTurn(ctx context.Context) ([]figure, error) {
	single := s.ourWorker()
	single.name, single.handlers = "ours with one handler", quickHandlers(1).handlers
	return s.race(ctx, quickHandlers(10), 4, s.ourWorker(), rival{s.pluginWorker(), ratioAtLeast(0.75)}, rival{single, anyRatio})
}

// groupOfOne also races a single worker of the plugin's, since several get in each other's way.
func (s *shop) groupOfOne(ctx context.Context) ([]figure, error) {
	work := productSaves
	work.name, work.grouped = work.name+" in a concurrency group of one", true
	single := s.pluginWorker()
	single.name, single.processes = "one worker of the plugin's", 1
	return s.race(ctx, work, 4, s.ourWorker(), rival{s.pluginWorker(), ratioAtLeast(0.75)}, rival{single, anyRatio})
}

// rival is what our worker is compared with.
type rival struct {
	racer
	target target
}

// race has all take turns, ours after the first rival. Every other round runs backwards, so that drift favours none.
func (s *shop) race(ctx context.Context, work shopWork, processes int, ours racer, rivals ...rival) ([]figure, error) {
	if err := s.stock(ctx, work); err != nil {
		return nil, err
	}
	var order []racer
	for _, r := range rivals {
		order = append(order, r.racer)
	}
	order = slices.Insert(order, 1, ours)
	title := fmt.Sprintf("%s, `%s`", work.name, strings.Join(append([]string{fmt.Sprint("--workers=", processes)}, ours.flags...), " "))

	rounds := make([][]figure, s.rounds(shopRounds))
	for round := range rounds {
		results := map[string]turnResult{}
		for _, who := range order {
			result, err := s.turn(ctx, who, work, cmp.Or(who.processes, processes))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", who.name, err)
			}
			results[who.name] = result
		}
		slices.Reverse(order)

		var rates, queries []figure
		for _, r := range rivals {
			our, their := results[ours.name], results[r.name]
			rates = append(rates, figure{work: title, ours: our.rate, unit: jobsPerSecond, against: r.name, theirs: their.rate, target: r.target})
			queries = append(queries, figure{work: title + ": database queries a job", ours: our.queries, against: r.name, theirs: their.queries})
		}
		rounds[round] = append(rates, queries...)
	}
	return combine(rounds), nil
}

// manyCalls has no rival but the ideal: 100 processes that each boot a shop would need most of a minute, and 10 GB.
func (s *shop) manyCalls(ctx context.Context) ([]figure, error) {
	// Processes live for up to 10 s, so the period includes their replacement twice.
	warmUp, period := s.span(10*time.Second), s.span(20*time.Second)
	slots := s.count(100)
	title := fmt.Sprintf("%s, `--workers=%d`", apiCalls.name, slots)

	rounds := make([][]figure, s.rounds(2))
	for round := range rounds {
		if err := s.reset(ctx); err != nil {
			return nil, err
		}
		if err := s.enqueue(ctx, apiCalls, slots*int(2*(warmUp+period)/apiWait)); err != nil {
			return nil, err
		}
		worker := s.startWorker(ctx, launch{args: []string{"work", fmt.Sprint("--workers=", slots)}, php: true})
		_ = pause(ctx, warmUp+period) // an interrupt also ends the worker, and stop says so
		// Reading the memory takes CPU time, so it comes after the period. Processes come and go, hence the peak of several.
		var pssMB float64
		for range 10 {
			pssMB = max(pssMB, worker.pssMB())
			_ = pause(ctx, apiWait/5)
		}
		if err := worker.stop(); err != nil {
			return nil, err
		}
		trace, err := s.audit(ctx, s.ourWorker(), apiCalls)
		if err != nil {
			return nil, err
		}

		from := worker.started.Add(warmUp)
		rate := figure{
			work: fmt.Sprintf("%s, from %s to %s after the start", title, warmUp, warmUp+period),
			ours: trace.jobsBetween(from, from.Add(period)) / period.Seconds(), unit: jobsPerSecond,
			against: "the ideal", theirs: float64(slots) / apiWait.Seconds(),
		}
		memory := figure{work: title + ": memory of all processes (PSS)", ours: pssMB, unit: "MB", worst: true}
		if s.redis != nil {
			rate.target, memory.target = ratioAtLeast(0.9), under(1500)
		}
		rounds[round] = []figure{rate, memory}
	}
	return combine(rounds), nil
}
