package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

// eventsTurn bounds a runner's time, since wp-cron.php needs a quarter of an hour for 10,000 events.
const eventsTurn = 10 * time.Second

// eventHook notes when each event was fired.
const eventHook = `<?php add_action('bench_event', function ($number) {
	file_put_contents(__DIR__ . '/events.log', sprintf("%d %.6F\n", $number, microtime(true)), FILE_APPEND);
});`

// requestsScheduling prints the median of the milliseconds that it takes a request to schedule an event.
const requestsScheduling = `
	foreach (range(1, 11) as $number) {
		wp_cache_flush_runtime();
		wp_load_alloptions();
		$began = microtime(true);
		wp_schedule_single_event(time() + 3600, 'bench_later', [uniqid()]);
		$took[] = 1000 * (microtime(true) - $began);
		usleep(100_000);
	}
	sort($took);
	echo $took[5];`

func (s *shop) events(ctx context.Context) (figures []figure, err error) {
	if err := os.WriteFile(filepath.Join(s.site.Dir, "wp-content", "mu-plugins", "events.php"), []byte(eventHook), 0o600); err != nil {
		return nil, err
	}
	for _, count := range []int{s.count(1000), s.count(10_000)} {
		f := figure{work: grouped(count) + " due events of one hook", unit: "events/s", against: "wp-cron.php", target: ratioAtLeast(1)}
		if f.theirs, err = s.eventRate(ctx, count, s.requestCron); err != nil {
			return figures, err
		}
		if f.ours, err = s.eventRate(ctx, count, s.flushEvents); err != nil {
			return figures, err
		}
		figures = append(figures, f)
	}
	f, err := s.schedulingBesideEvents(ctx, s.count(10_000))
	return append(figures, f), err
}

func (s *shop) requestCron(ctx context.Context) error {
	turn, cancel := context.WithTimeout(ctx, eventsTurn)
	defer cancel()
	if err := s.site.RequestCron(turn, "http://"+rig.SiteHost+"/wp-cron.php"); turn.Err() == nil {
		return err
	}
	return ctx.Err()
}

func (s *shop) flushEvents(ctx context.Context) error {
	worker := s.startWorker(ctx, launch{args: []string{"flush", "--cron", fourSlots}, php: true})
	defer worker.kill()
	select {
	case <-worker.done:
		return worker.err
	case <-time.After(eventsTurn):
		return worker.stop()
	}
}

// makeEventsDue leaves none of the shop's own due.
func (s *shop) makeEventsDue(ctx context.Context, count int) error {
	_, err := s.site.Eval(ctx, fmt.Sprintf(`
		wp_unschedule_hook('bench_event');
		foreach (_get_cron_array() as $at => $hooks) {
			$crons[$at + 9999] = $hooks;
		}
		$first = time() - %[1]d;
		foreach (range(1, %[1]d) as $number) {
			$crons[$first + $number]['bench_event'][md5(serialize([$number]))] = ['schedule' => false, 'args' => [$number]];
		}
		ksort($crons);
		_set_cron_array($crons);
		delete_transient('doing_cron');
		file_put_contents(WPMU_PLUGIN_DIR . '/events.log', '');`, count))
	return err
}

// eventRate is taken from the first event to the last of a turn. They must have been fired in order, and once each.
func (s *shop) eventRate(ctx context.Context, count int, run func(context.Context) error) (float64, error) {
	if err := s.makeEventsDue(ctx, count); err != nil {
		return 0, err
	}
	if err := run(ctx); err != nil {
		return 0, err
	}
	return s.evalNumber(ctx, `
		$runs = array_map(fn ($line) => explode(' ', $line), file(WPMU_PLUGIN_DIR . '/events.log', FILE_IGNORE_NEW_LINES));
		echo array_column($runs, 0) == range(1, count($runs)) ? (count($runs) - 1) / (end($runs)[1] - $runs[0][1]) : 'events out of order';`)
}

func (s *shop) schedulingBesideEvents(ctx context.Context, count int) (f figure, err error) {
	f = figure{work: "a request schedules an event while " + grouped(count) + " run, median", unit: "ms", against: "no runner", target: anyRatio}
	if err := s.makeEventsDue(ctx, count); err != nil {
		return f, err
	}
	if f.theirs, err = s.evalNumber(ctx, requestsScheduling); err != nil {
		return f, err
	}
	worker := s.startWorker(ctx, launch{args: []string{"work", "--cron", fourSlots}, php: true})
	defer worker.kill()
	f.ours, err = s.evalNumber(ctx, `
		for ($until = time() + 30; !file_get_contents(WPMU_PLUGIN_DIR . '/events.log'); usleep(10_000)) {
			time() < $until || exit('no event');
		}`+requestsScheduling)
	if err != nil {
		return f, err
	}
	return f, worker.stop()
}

func (s *shop) evalNumber(ctx context.Context, code string) (number float64, err error) {
	printed, err := s.site.Eval(ctx, code)
	if err != nil {
		return 0, err
	}
	if _, err := fmt.Sscan(printed, &number); err != nil {
		return 0, fmt.Errorf("the shop says: %s", printed)
	}
	return number, nil
}
