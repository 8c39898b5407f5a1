package app

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/actions"
	"github.com/queuety-worker/queuety-worker/internal/cron"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/worker"
)

// pluginRunnerHook is the WP-Cron event in which the plugin works the queue default.
const pluginRunnerHook = "queuety_cron_process"

// schedulers are those that a worker runs beside Queuety.
type schedulers struct {
	cron, actions bool
}

func parseSchedulers(c *cli.Context) (schedulers, error) {
	chosen := schedulers{cron: c.Bool("cron"), actions: c.Bool("action-scheduler")}
	switch {
	case !chosen.cron && !chosen.actions:
	case !usesSite(c):
		return chosen, errors.New("--cron and --action-scheduler need a site to boot: add --path")
	case c.Bool("once"):
		return chosen, errors.New("--once runs one of Queuety's jobs; for --cron and --action-scheduler, use flush without it")
	}
	return chosen, nil
}

// schedulerSources returns a site's sources beside its queue. They must drain before that closes the site's PHP.
// The metrics may be nil.
func (conn *connection) schedulerSources(settings workSettings, metrics *monitor.Metrics) (sources []worker.Source) {
	config := hooks.Config{PHP: conn.pool, Slots: settings.slots, Flush: settings.mode != queue.Forever, Log: conn.log}
	if metrics != nil {
		config.Ran = metrics.HookRan
	}
	if settings.schedulers.actions {
		sources = append(sources, actions.New(config, conn.db))
	}
	if settings.schedulers.cron {
		sources = append(sources, cron.New(config, conn.db, settings.leftOutEvents()))
	}
	return sources
}

// leftOutEvents only start a runner for work that this worker does itself.
func (settings workSettings) leftOutEvents() (leftOut []string) {
	if namesQueue(settings.queues, "default") {
		leftOut = append(leftOut, pluginRunnerHook)
	}
	if settings.schedulers.actions {
		leftOut = append(leftOut, actions.RunnerHook)
	}
	return leftOut
}
