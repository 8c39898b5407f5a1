package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const (
	actionWait  = 100 * time.Millisecond
	actionSlots = 50
)

// actionHook notes when each action began and ended.
const actionHook = `<?php add_action('bench_wait', function ($number) {
	$began = microtime(true);
	usleep(%d);
	file_put_contents(__DIR__ . '/actions.log', sprintf("%%d %%.6F %%.6F\n", $number, $began, microtime(true)), FILE_APPEND);
});`

// actions gives Action Scheduler's own runner fewer of them, since it runs one at a time.
func (s *shop) actions(ctx context.Context) ([]figure, error) {
	hook := fmt.Appendf(nil, actionHook, actionWait.Microseconds())
	if err := os.WriteFile(filepath.Join(s.site.Dir, "wp-content", "mu-plugins", "actions.php"), hook, 0o600); err != nil {
		return nil, err
	}
	theirs, err := s.actionRate(ctx, s.count(50), func() error {
		_, err := s.site.Eval(ctx, `ActionScheduler::runner()->run();`)
		return err
	})
	if err != nil {
		return nil, err
	}
	count := s.count(2000)
	ours, err := s.actionRate(ctx, count, func() error {
		worker := s.startWorker(ctx, launch{args: []string{"work", "--action-scheduler", "--workers=" + strconv.Itoa(actionSlots)}, php: true})
		defer worker.kill()
		for pending := true; pending && time.Since(worker.started) < time.Minute; {
			const query = "SELECT EXISTS (SELECT 1 FROM wp_actionscheduler_actions WHERE hook = 'bench_wait' AND status = 'pending')"
			if err := cmp.Or(pause(ctx, 250*time.Millisecond), s.db.SQL.GetContext(ctx, &pending, query)); err != nil {
				return err
			}
		}
		return worker.stop()
	})
	work := fmt.Sprintf("%s actions that each wait %s, at --workers=%d", grouped(count), actionWait, actionSlots)
	return []figure{
		{work: work, ours: ours, unit: "actions/s", against: "the ideal", theirs: actionSlots / actionWait.Seconds(), target: ratioAtLeast(0.8)},
		{work: work, ours: ours, unit: "actions/s", against: "its own runner", theirs: theirs, target: ahead},
	}, err
}

// actionRate is taken from the first action's start to the last one's end. Each must have run once, and be complete.
func (s *shop) actionRate(ctx context.Context, count int, run func() error) (float64, error) {
	_, err := s.site.Eval(ctx, fmt.Sprintf(`
		$wpdb->query("TRUNCATE $wpdb->actionscheduler_actions");
		file_put_contents(WPMU_PLUGIN_DIR . '/actions.log', '');
		// The shop is past its first minutes, in which it looks for actions among the posts too.
		ActionScheduler_DataController::mark_migration_complete();
		foreach (range(1, %d) as $number) {
			as_enqueue_async_action('bench_wait', [$number]);
		}`, count))
	if err == nil {
		err = run()
	}
	if err != nil {
		return 0, err
	}
	printed, err := s.site.Eval(ctx, `
		$runs = array_map(fn ($line) => explode(' ', $line), file(WPMU_PLUGIN_DIR . '/actions.log', FILE_IGNORE_NEW_LINES));
		echo count($runs), ' ', count(array_column($runs, 0, 0)), ' ',
			ActionScheduler::store()->query_actions(['hook' => 'bench_wait', 'status' => 'complete'], 'count'), ' ',
			max(array_column($runs, 2)) - min(array_column($runs, 1));`)
	if err != nil {
		return 0, err
	}
	var runs, distinct, complete int
	var seconds float64
	if _, err := fmt.Sscan(printed, &runs, &distinct, &complete, &seconds); err != nil || runs != count || distinct != count || complete != count {
		return 0, fmt.Errorf("of %d actions, the runs, the distinct ones, the complete ones and the seconds are: %s", count, printed)
	}
	return float64(count) / seconds, nil
}
