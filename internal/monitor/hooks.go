package monitor

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/history"
)

var (
	hookDue         = describe("hook_due_runs", "Events or actions whose time has come, counted up to 100,000.", "kind", "hook")
	hookOldestDue   = describe("hook_oldest_due_seconds", "How long the oldest of them has been due.", "kind", "hook")
	hookRunning     = describe("hook_running", "Events or actions that live workers are running.", "kind", "hook")
	hookPaused      = describe("hook_paused", "Whether the hook is paused.", "kind", "hook")
	hookLastFailed  = describe("hook_last_run_failed", "Whether its last run failed, was stopped or was lost, in the last day.", "kind", "hook")
	hookLastSuccess = describe("hook_last_success_timestamp_seconds", "When its last successful run ended.", "kind", "hook")
)

// hookMetrics leaves out each series that is zero, since a network has thousands of quiet hooks. The troubled ones come first.
func hookMetrics(hooks *admin.Hooks, kinds []history.Kind) (metrics []prometheus.Metric) {
	// Two names that are not UTF-8 may have one label.
	seen := map[[2]string]bool{}
	for _, h := range hooks.All {
		labels := [2]string{string(h.Kind), label(h.Name)}
		if !slices.Contains(kinds, h.Kind) || seen[labels] || len(seen) == mostHandlers {
			continue
		}
		seen[labels] = true
		wait, isKnown := h.Wait(hooks.Now)
		for _, series := range []struct {
			desc    *prometheus.Desc
			value   float64
			applies bool
		}{
			{hookDue, float64(h.Due), h.Due > 0},
			{hookOldestDue, wait.Seconds(), isKnown},
			{hookRunning, float64(h.Running), h.Running > 0},
			{hookPaused, 1, h.PausedBy() != ""},
			{hookLastFailed, 1, h.IsFailing()},
			{hookLastSuccess, float64(h.SucceededAt.Unix()), !h.SucceededAt.IsZero()},
		} {
			if series.applies {
				metrics = append(metrics, gauge(series.desc, series.value, labels[:]...))
			}
		}
	}
	return metrics
}
