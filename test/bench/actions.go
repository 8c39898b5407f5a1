package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	actionWait   = 100 * time.Millisecond
	actionGroups = 10
	// actionTurn is how long a backlog that is too large to drain is worked.
	actionTurn = 10 * time.Second
)

// actionHooks note when each action began and ended. There is one for each group. A new file among the plugins would be taken for a deploy.
const actionHooks = `<?php foreach (range(0, %d) as $group) add_action("bench_$group", function ($number) {
	$began = microtime(true);
	usleep(%d);
	file_put_contents(WP_CONTENT_DIR . '/actions.log', sprintf("%%d %%.6F %%.6F\n", $number, $began, microtime(true)), FILE_APPEND);
});`

// actionBacklog is what a section puts in Action Scheduler's table.
type actionBacklog struct {
	count, groups int
	wait          time.Duration
	// old makes them complete, and past their retention.
	old bool
}

// actions gives Action Scheduler's own runner as many processes as there are groups.
func (s *shop) actions(ctx context.Context) ([]figure, error) {
	backlog := actionBacklog{count: s.count(2000), groups: actionGroups, wait: actionWait}
	var rates [2]float64
	for i, run := range []func(context.Context, actionBacklog, time.Duration) error{s.runTheirRunners, s.runOurActions} {
		err := s.addActions(ctx, backlog)
		if err == nil {
			err = run(ctx, backlog, time.Minute)
		}
		if err == nil {
			rates[i], err = s.actionRate(ctx, backlog.count)
		}
		if err != nil {
			return nil, err
		}
	}
	work := fmt.Sprintf("%s actions that each wait %s, in %d groups", grouped(backlog.count), actionWait, actionGroups)
	return []figure{
		{work: work, ours: rates[1], unit: "actions/s", against: "the ideal", theirs: actionGroups / actionWait.Seconds(), target: ratioAtLeast(0.9)},
		{work: work, ours: rates[1], unit: "actions/s", against: fmt.Sprint(actionGroups, " of its own runners"), theirs: rates[0], target: ahead},
	}, nil
}

// manyActions has the two take a turn each at one group's backlog.
func (s *shop) manyActions(ctx context.Context) ([]figure, error) {
	backlog := actionBacklog{count: s.count(200_000), groups: 1}
	if err := s.addActions(ctx, backlog); err != nil {
		return nil, err
	}
	var rates [2]float64
	for i, run := range []func(context.Context, actionBacklog, time.Duration) error{s.runTheirRunners, s.runOurActions} {
		err := run(ctx, backlog, actionTurn)
		if err == nil {
			rates[i], err = s.actionRate(ctx, 0)
		}
		if err != nil {
			return nil, err
		}
	}
	work := grouped(backlog.count) + " due actions of one group, which do nothing"
	return []figure{{work: work, ours: rates[1], unit: "actions/s", against: "its own runner", theirs: rates[0], target: ratioAtLeast(3)}}, nil
}

// oldActions counts what a worker that has nothing else to do deletes in a turn, from its start.
func (s *shop) oldActions(ctx context.Context) ([]figure, error) {
	backlog := actionBacklog{count: s.count(1_000_000), groups: 1, old: true}
	if err := s.addActions(ctx, backlog); err != nil {
		return nil, err
	}
	worker := s.startWorker(ctx, launch{args: []string{"work", "--action-scheduler"}, php: true})
	defer worker.kill()
	var left int
	if err := cmp.Or(pause(ctx, 2*actionTurn), worker.stop(),
		s.db.SQL.GetContext(ctx, &left, "SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE hook = 'bench_0'")); err != nil {
		return nil, err
	}
	return []figure{{work: "deleting " + grouped(backlog.count) + " old actions", ours: float64(backlog.count-left) / worker.elapsed.Seconds(), unit: "actions/s"}}, nil
}

func (s *shop) addActions(ctx context.Context, backlog actionBacklog) error {
	// To write it again would be a deploy, which a worker waits out.
	file := filepath.Join(s.site.Dir, "wp-content", "mu-plugins", "actions.php")
	if _, err := os.Stat(file); err != nil {
		if err := os.WriteFile(file, fmt.Appendf(nil, actionHooks, backlog.groups-1, backlog.wait.Microseconds()), 0o600); err != nil {
			return err
		}
	}
	// The shop is past its first minutes, in which it looks for actions among the posts too.
	_, err := s.site.Eval(ctx, `ActionScheduler_DataController::mark_migration_complete();`)
	err = cmp.Or(err, s.exec(ctx, "TRUNCATE wp_actionscheduler_actions"),
		s.exec(ctx, "REPLACE INTO wp_actionscheduler_groups SELECT 1000 + n, CONCAT('bench_', n) FROM numbers WHERE n < ?", backlog.groups))
	status, at := "pending", time.Now().UTC().Add(-time.Minute)
	if backlog.old {
		status, at = "complete", at.AddDate(-1, 0, 0)
	}
	const step = 100_000
	for first := 0; err == nil && first < backlog.count; first += step {
		err = s.exec(ctx, `INSERT INTO wp_actionscheduler_actions
				(hook, group_id, args, schedule, status, scheduled_date_gmt, scheduled_date_local, last_attempt_gmt, last_attempt_local)
			SELECT CONCAT('bench_', n % ?), 1000 + n % ?, CONCAT('[', ? + n, ']'), 'O:28:"ActionScheduler_NullSchedule":0:{}', ?, ?, ?, ?, ?
			FROM numbers WHERE n < ? ORDER BY n`, backlog.groups, backlog.groups, first, status, at, at, at, at, backlog.count-first)
	}
	return err
}

func (s *shop) runTheirRunners(ctx context.Context, backlog actionBacklog, limit time.Duration) error {
	var runners errgroup.Group
	for range backlog.groups {
		runners.Go(func() error {
			_, err := s.site.Eval(ctx, fmt.Sprintf(`add_filter('action_scheduler_queue_runner_concurrent_batches', fn () => %d);
				add_filter('action_scheduler_queue_runner_time_limit', fn () => %.0f);
				ActionScheduler::runner()->run();`, backlog.groups, limit.Seconds()))
			return err
		})
	}
	return runners.Wait()
}

func (s *shop) runOurActions(ctx context.Context, backlog actionBacklog, limit time.Duration) error {
	worker := s.startWorker(ctx, launch{args: []string{"work", "--action-scheduler", "--workers=" + strconv.Itoa(max(backlog.groups, 2))}, php: true})
	defer worker.kill()
	for pending := true; pending && time.Since(worker.started) < limit; {
		const query = "SELECT EXISTS (SELECT 1 FROM wp_actionscheduler_actions WHERE status = 'pending' AND group_id BETWEEN 1000 AND 1099)"
		if err := cmp.Or(pause(ctx, 500*time.Millisecond), s.db.SQL.GetContext(ctx, &pending, query)); err != nil {
			return err
		}
	}
	return worker.stop()
}

// actionRate is that of the runs since it was last taken, from the first one's start to the last one's end.
// Each must have run once and be complete, and there must be as many as wanted, unless that is zero.
func (s *shop) actionRate(ctx context.Context, want int) (float64, error) {
	printed, err := s.site.Eval(ctx, `
		$runs = array_map(fn ($line) => explode(' ', $line), file(WP_CONTENT_DIR . '/actions.log', FILE_IGNORE_NEW_LINES));
		unlink(WP_CONTENT_DIR . '/actions.log');
		$arguments = implode(',', array_map(fn ($run) => "'[$run[0]]'", $runs));
		echo count($runs), ' ', count(array_column($runs, 0, 0)), ' ',
			$wpdb->get_var("SELECT COUNT(*) FROM $wpdb->actionscheduler_actions
				WHERE status = 'complete' AND attempts = 1 AND hook LIKE 'bench%' AND args IN ($arguments)"), ' ',
			max(array_column($runs, 2)) - min(array_column($runs, 1));`)
	if err != nil {
		return 0, err
	}
	var runs, distinct, complete int
	var seconds float64
	if _, err := fmt.Sscan(printed, &runs, &distinct, &complete, &seconds); err != nil || runs != cmp.Or(want, runs) || distinct != runs || complete != runs {
		return 0, fmt.Errorf("the runs of actions, the distinct ones, the complete ones and the seconds are: %s", printed)
	}
	return float64(runs) / seconds, nil
}
