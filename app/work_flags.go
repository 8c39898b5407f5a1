package app

import (
	"cmp"
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/daemon"
	"github.com/queuety-worker/queuety-worker/internal/queue"
)

const mostWorkers = 100_000

func workFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("queue", "the `QUEUES` to work, separated by commas, most important first (default: default)"),
		networkFlag("serve"),
		textFlag("workers", "run `N` jobs at once; with 1 they run in exactly the plugin's order; events and actions share these slots, and add a few while long runs fill them (default: 4)"),
		textFlag("max-workers", "like --workers=`N`, but idle PHP processes that handlers keep end"),
		textFlag("min-workers", "with --max-workers, let `N` of those stay (default: 1)"),
		textFlag("shutdown-timeout", "the `TIME` that running jobs get after SIGTERM, before they are stopped and handed back (default: 25s); if given, it cuts events and actions short too"),
		textFlag("max-process-age", "the `TIME` after which PHP's parent process, and one that a handler keeps, is replaced (default: 10m)"),
		switchFlag("no-fork", "start each PHP process afresh, instead of forking it from one that holds the compiled code"),
		switchFlag("isolate", "give each PHP job a process of its own, instead of sharing one within a backlog"),
		switchFlag("cron", "also run the site's WP-Cron events"),
		switchFlag("action-scheduler", "also run the site's Action Scheduler actions"),
		switchFlag("once", "run one job, if any can run now, and exit"),
	}
}

// parseWork checks the flags of work and flush.
func parseWork(c *cli.Context, mode queue.Mode) (*console, daemon.Work, error) {
	out, opts, badCommon := parseCommonFlags(c)
	least, slots, badWorkers := parseWorkers(c)
	drainTime, badDrain := parseDuration("--shutdown-timeout", cmp.Or(text(c, "shutdown-timeout"), "25s"))
	maxAge, badAge := parseDuration("--max-process-age", cmp.Or(text(c, "max-process-age"), daemon.DefaultProcessAge.String()))
	retention, badRetention := parseAge("--retain", text(c, "retain"))
	if c.Bool("once") {
		mode, slots = queue.Once, 1
	}
	w := daemon.Work{
		Options: opts, Network: c.Bool("network"), Mode: mode, Queues: workedQueues(c), Slots: slots, DrainTime: drainTime,
		Schedulers: daemon.Schedulers{Cron: c.Bool("cron"), Actions: c.Bool("action-scheduler")},
		// The pool may grow once the database has said how many connections it has.
		Pool: bridge.Options{Most: 1, Fork: !c.Bool("no-fork") && mode != queue.Once, MaxAge: maxAge, Isolate: c.Bool("isolate")},
	}
	if w.Pool.MayBeInactive = w.Cron || w.Actions; mode == queue.Forever {
		w.Pool.Least, w.Pool.MayBeInactive, w.Retention = least, true, retention
	}
	var badAlerts error
	w.Alerts, badAlerts = parseAlerts(c)
	err := cmp.Or(badWorkers, badDrain, badAge, badRetention, badAlerts, badCommon)
	switch hasSchedulers := w.Cron || w.Actions; {
	case err != nil:
	case hasSchedulers && !w.UsesPHP():
		err = errors.New("--cron and --action-scheduler need a site to boot: add --path")
	case hasSchedulers && mode == queue.Once:
		err = errors.New("--once runs one of Queuety's jobs; for --cron and --action-scheduler, use flush without it")
	case maxAge < time.Second:
		err = errors.New("--max-process-age must be at least a second")
	}
	return out, w, err
}

func workedQueues(c *cli.Context) []string {
	if named := queues(c); len(named) > 0 {
		return named
	}
	return []string{"default"}
}

// parseWorkers returns how many PHP processes are kept when idle, and how many jobs run at once.
func parseWorkers(c *cli.Context) (least, most int, err error) {
	fixed, lower, upper := text(c, "workers"), text(c, "min-workers"), text(c, "max-workers")
	switch {
	case lower == "" && upper == "":
		most, err = parseCount("--workers", cmp.Or(fixed, "4"), 1, mostWorkers)
		return most, most, err
	case fixed != "":
		return 0, 0, errors.New("give either --workers, or --min-workers and --max-workers")
	case upper == "":
		return 0, 0, errors.New("--min-workers needs --max-workers")
	}
	if most, err = parseCount("--max-workers", upper, 1, mostWorkers); err != nil {
		return 0, 0, err
	}
	least, err = parseCount("--min-workers", cmp.Or(lower, "1"), 1, most)
	return least, most, err
}
