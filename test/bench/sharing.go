package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

// waitingHook marks the trace as the handlers do. It waits no longer once the file "enough" is there, since a stop would wait for it.
const waitingHook = `<?php require '%s/packages/action-scheduler/action-scheduler.php';
add_action('bench_wait', function ($tag, $ms) {
	Bench\mark($tag);
	for ($end = microtime(true) + $ms / 1000; microtime(true) < $end && !file_exists(__DIR__ . '/enough');) {
		usleep(10000);
	}
}, 10, 2);`

// withActions makes a section on a network whose sites have Action Scheduler, or is skipped without it.
func withActions(sites int, measure func(*network, context.Context) ([]figure, error)) func(*bench, context.Context) ([]figure, error) {
	return onNetwork(sites, func(n *network, ctx context.Context) ([]figure, error) {
		dir, absence := rig.PartDir("woocommerce")
		if absence != nil {
			fmt.Fprintf(os.Stderr, "NOTICE: the section %s is skipped: %v\n", n.section, absence)
			return nil, nil
		}
		err := os.WriteFile(n.mustUse("actions.php"), fmt.Appendf(nil, waitingHook, dir), 0o600)
		for site := 1; err == nil && site <= n.sites; site++ {
			err = n.exec(ctx, `INSERT INTO `+prefixOf(site)+`options (option_name, option_value) VALUES ('action_scheduler_migration_status', 'complete')`)
		}
		if err == nil { // each site makes its tables as it boots
			_, err = n.runWorker(ctx, launch{args: []string{"flush", "--network", "--action-scheduler"}, php: true})
		}
		if err != nil {
			return nil, err
		}
		return measure(n, ctx)
	})
}

func prefixOf(site int) string {
	return strings.Replace(fmt.Sprintf("wp_%d_", site), "wp_1_", "wp_", 1)
}

func (n *network) mustUse(name string) string {
	return filepath.Join(n.site.Dir, "wp-content", "mu-plugins", name)
}

// addActions deals them out to the backlog's number of new groups.
func (n *network) addActions(ctx context.Context, site int, q *backlog) error {
	first := n.nextID + 1
	n.nextID += q.groups
	return cmp.Or(
		n.exec(ctx, `INSERT INTO `+prefixOf(site)+`actionscheduler_groups SELECT 1000 + ? + n, CONCAT('group-', ? + n) FROM numbers WHERE n < ?`, first, first, q.groups),
		n.exec(ctx, `INSERT INTO `+prefixOf(site)+`actionscheduler_actions (hook, status, scheduled_date_gmt, args, schedule, group_id)
			SELECT 'bench_wait', 'pending', UTC_TIMESTAMP(), ?, 'O:28:"ActionScheduler_NullSchedule":0:{}', 1000 + ? + n % ? FROM numbers WHERE n < ?`,
			fmt.Sprintf(`[%q,%d]`, q.tag, q.wait.Milliseconds()), first, q.groups, q.jobs))
}

// timeAction is timeJob for an action in a group of its own.
func (n *network) timeAction(ctx context.Context, site int) (float64, error) {
	action := &backlog{jobs: 1, groups: 1, tag: fmt.Sprint("action-", n.nextID)}
	if err := cmp.Or(pause(ctx, idleGap()), n.addActions(ctx, site, action)); err != nil {
		return 0, err
	}
	return n.waitOf(ctx, action, time.Now(), time.Minute)
}

// longestWait is that of five in turn.
func (n *network) longestWait(ctx context.Context, work string, site int, timeOne func(context.Context, int) (float64, error)) (figure, error) {
	f := figure{work: work, unit: "ms", target: under(2000), worst: true}
	for range n.rounds(5) {
		waited, err := timeOne(ctx, site)
		if err != nil {
			return f, err
		}
		f.ours = max(f.ours, waited)
	}
	return f, nil
}

// beside measures once a new worker has started that many actions of a flood, which is on each of the first sites.
func (n *network) beside(ctx context.Context, sites int, flood backlog, started int, measure func() (figure, error)) (f figure, err error) {
	args := []string{"work", "--action-scheduler", fourSlots}
	if sites > 1 {
		args = append(args, "--network")
	}
	flood.tag = fmt.Sprint("flood-", n.nextID)
	for site := 1; err == nil && site <= sites; site++ {
		err = n.addActions(ctx, site, &flood)
	}
	worker := n.bench.startWorker(ctx, launch{args: args, php: true})
	defer worker.kill()
	if flood.jobs = started; err == nil {
		_, err = n.awaitStarts(ctx, &flood, time.Now().Add(time.Minute))
	}
	if err == nil {
		f, err = measure()
	}
	return f, cmp.Or(err, os.WriteFile(n.mustUse("enough"), nil, 0o600), worker.stop(), os.Remove(n.mustUse("enough")),
		n.exec(ctx, "DELETE FROM wp_actionscheduler_actions"), n.exec(ctx, "DELETE FROM wp_queuety_jobs"))
}

// rateOfJobs leaves out the time in which the running actions end.
func (n *network) rateOfJobs(ctx context.Context, warmUp, period time.Duration) (figure, error) {
	n.nextID++
	jobs := &backlog{jobs: 5000, tag: fmt.Sprint("jobs-", n.nextID), wait: 10 * time.Millisecond}
	if err := cmp.Or(n.addTo(ctx, 1, jobs), pause(ctx, warmUp+period)); err != nil {
		return figure{}, err
	}
	end := time.Now()
	starts, err := n.starts(jobs.tag)
	starts = slices.DeleteFunc(starts, func(at time.Time) bool { return at.Before(end.Add(-period)) || at.After(end) })
	return figure{ours: float64(len(starts)) / period.Seconds(), unit: jobsPerSecond}, err
}

func (n *network) kinds(ctx context.Context) ([]figure, error) {
	urgent, err := n.beside(ctx, 1, backlog{jobs: 8, groups: 4, wait: 40 * time.Second}, 4, func() (figure, error) {
		return n.longestWait(ctx, "Longest wait of a job beside four actions of 40 s", 1, n.timeJob)
	})
	if err != nil {
		return nil, err
	}
	webhook, err := n.beside(ctx, 1, backlog{jobs: 400, groups: 1, wait: 500 * time.Millisecond}, 1, func() (figure, error) {
		return n.longestWait(ctx, "Longest wait of an action behind 400 of 500 ms in another group", 1, n.timeAction)
	})
	if err != nil {
		return nil, err
	}
	alone, err := n.beside(ctx, 1, backlog{groups: 1}, 0, func() (figure, error) { return n.rateOfJobs(ctx, 2*time.Second, n.span(3*time.Second)) })
	if err != nil {
		return nil, err
	}
	rate, err := n.beside(ctx, 1, backlog{jobs: 80, groups: 8, wait: 3 * time.Second}, 4, func() (figure, error) {
		return n.rateOfJobs(ctx, 3*time.Second, n.span(6*time.Second))
	})
	rate.work, rate.against, rate.theirs, rate.target = "Jobs of 10 ms beside actions of 3 s in 8 groups", "with no actions", alone.ours, ratioAtLeast(0.45)
	return []figure{urgent, webhook, rate}, err
}

func (n *network) quietSite(ctx context.Context) ([]figure, error) {
	flooded := n.sites - 1
	wait, err := n.beside(ctx, flooded, backlog{jobs: 200, groups: 4, wait: 3 * time.Second}, 2*flooded, func() (figure, error) {
		return n.longestWait(ctx, fmt.Sprintf("Longest wait of an action on a quiet site, beside %d with 200 of 3 s each", flooded), n.sites, n.timeAction)
	})
	return []figure{wait}, err
}
