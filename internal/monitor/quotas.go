package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/queuety-worker/queuety-worker/internal/admission"
)

// Keys are users' text, and so never labels.
var (
	quotaUnits   = describe("quota_units", "How many units a window of a quota allows each key.", "quota", "window")
	quotaUsed    = describe("quota_used_units", "The units that the fullest key holds in that window.", "quota", "window")
	quotaBlocked = describe("quota_blocked_keys", "Keys that can start no job, by cause: a window, hold or concurrent.", "quota", "cause")
	quotaWait    = describe("quota_wait_seconds", "How long it is until the last of those keys is free.", "quota")
)

func quotaMetrics(usages []admission.QuotaUsage) (metrics []prometheus.Metric) {
	// Handlers may declare one name in several ways, and a series may appear only once.
	type series struct {
		desc         *prometheus.Desc
		quota, label string
	}
	values := map[series]float64{}
	raise := func(s series, value float64) { values[s] = max(values[s], value) }
	for _, usage := range usages[:min(len(usages), mostHandlers)] {
		blocked := map[string]float64{"hold": 0}
		for _, key := range usage.Keys {
			blocked[key.Cause]++
			raise(series{quotaWait, usage.Name, ""}, key.Wait.Seconds())
			for i, w := range usage.Windows {
				blocked[w.String()] += 0
				raise(series{quotaUnits, usage.Name, w.String()}, float64(w.Max))
				raise(series{quotaUsed, usage.Name, w.String()}, float64(key.Used[i]))
			}
		}
		delete(blocked, "")
		for cause, keys := range blocked {
			raise(series{quotaBlocked, usage.Name, cause}, keys)
		}
	}
	for s, value := range values {
		if s.desc == quotaWait {
			metrics = append(metrics, gauge(s.desc, value, s.quota))
		} else {
			metrics = append(metrics, gauge(s.desc, value, s.quota, s.label))
		}
	}
	return metrics
}
