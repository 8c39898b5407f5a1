package daemon

import (
	"github.com/queuety-worker/queuety-worker/internal/actions"
	"github.com/queuety-worker/queuety-worker/internal/cron"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// PluginRunnerHook is the WP-Cron event in which the plugin works the queue default.
const PluginRunnerHook = "queuety_cron_process"

// Schedulers are those that a worker runs beside Queuety.
type Schedulers struct {
	Cron, Actions bool
}

// schedulerSources returns a site's sources beside its queue. They must drain before that closes the site's PHP.
// The metrics may be nil.
func (r *run) schedulerSources(s *Site, chosen Schedulers, metrics *monitor.Metrics) (sources []engine.Source) {
	config := hooks.Config{PHP: s.Pool, Slots: r.Slots, Flush: r.Mode != queue.Forever, Log: s.Log}
	if metrics != nil {
		config.Ran = metrics.HookRan
	}
	if chosen.Actions {
		sources = append(sources, actions.New(config, s.DB))
	}
	if chosen.Cron {
		sources = append(sources, cron.New(config, s.DB, chosen.leftOutEvents(r.Queues)))
	}
	return sources
}

// leftOutEvents only start a runner for work that this worker does itself.
func (chosen Schedulers) leftOutEvents(queues []string) (leftOut []string) {
	if rows.HasQueue(queues, "default") {
		leftOut = append(leftOut, PluginRunnerHook)
	}
	if chosen.Actions {
		leftOut = append(leftOut, actions.RunnerHook)
	}
	return leftOut
}
