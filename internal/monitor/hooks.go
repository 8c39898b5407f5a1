package monitor

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// hookRuns counts the runs of WP-Cron's events and Action Scheduler's actions.
type hookRuns struct {
	runs      *prometheus.CounterVec
	durations *prometheus.HistogramVec

	mu    sync.Mutex
	named map[string]bool
}

func newHookRuns(registry prometheus.Registerer) *hookRuns {
	registered := promauto.With(registry)
	return &hookRuns{
		named: map[string]bool{},
		runs: registered.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "hook_runs_total", Help: "WP-Cron events and Action Scheduler actions that this worker has run.",
		}, []string{"kind", "hook", "outcome"}),
		durations: registered.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "hook_duration_seconds", Help: "How long they ran.", Buckets: durationBuckets,
		}, []string{"kind", "hook"}),
	}
}

// HookRan counts an event or an action. It may be called from any goroutine.
func (h *hookRuns) HookRan(kind, hook string, failed bool, duration time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if hook = label(hook); !h.named[hook] && len(h.named) >= mostHandlers {
		hook = otherHandlers
	}
	h.named[hook] = true
	// Both exist from the first run, or increase() would miss the first failure.
	outcomes := map[bool]prometheus.Counter{
		false: h.runs.WithLabelValues(kind, hook, "completed"), true: h.runs.WithLabelValues(kind, hook, "failed"),
	}
	outcomes[failed].Inc()
	h.durations.WithLabelValues(kind, hook).Observe(duration.Seconds())
}
