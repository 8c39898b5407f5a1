package monitor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

const (
	// readingMaxAge is how long scrapes share one reading of the database.
	readingMaxAge = 2 * time.Second
	// readingTimeout leaves time to send the other metrics, within the 10 s that Prometheus waits.
	readingTimeout = 5 * time.Second
)

// Database reads the figures that all workers share. Queues and Limits are nil where no jobs are worked.
type Database struct {
	Queues func(context.Context) ([]admin.QueueGauges, error)
	Limits func(context.Context) ([]rows.Usage, error)
	Quotas func(context.Context) ([]admission.QuotaUsage, error)
	// Hooks is asked only if the worker runs any of the Kinds.
	Hooks func(context.Context) (*admin.Hooks, error)
	Kinds []history.Kind
	Log   *slog.Logger
}

var (
	readingOK   = describe("database_metrics_up", "Whether the metrics of queues, limits and hooks could be read from the database.")
	oldestDue   = describe("queue_oldest_due_seconds", "How long the oldest job that waits for no other job has been due.", "queue")
	dueJobs     = describe("queue_due_jobs", "Pending jobs whose time has come, counted up to 100,000.", "queue")
	buriedJobs  = describe("queue_buried_jobs", "Buried jobs, counted up to 100,000.", "queue")
	paused      = describe("queue_paused", "Whether the queue is paused.", "queue")
	limitPlaces = describe("limit_places", "How many runs a rate limit allows in its window; 0 if it is malformed.", "handler")
	limitUsed   = describe("limit_used_places", "The places held by running jobs and by those completed in the window.", "handler")
)

// databaseCollector makes one reading at a time, so any number of scrapes take one of the worker's connections.
type databaseCollector struct {
	source Database

	mu      sync.Mutex
	reading []prometheus.Metric
	readAt  time.Time
	failing bool
}

// Describe sends nothing, which spares the registry a reading at start-up.
func (*databaseCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c *databaseCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) > readingMaxAge {
		reading, err := c.read()
		if err != nil && !c.failing {
			c.source.Log.Warn("some metrics are left out until they can be read", "error", err)
		}
		c.reading, c.readAt, c.failing = reading, time.Now(), err != nil
	}
	c.send(out)
}

// send gives out the last reading.
func (c *databaseCollector) send(out chan<- prometheus.Metric) {
	out <- flag(readingOK, !c.failing)
	for _, metric := range c.reading {
		out <- metric
	}
}

// read returns what it has read before an error, too.
func (c *databaseCollector) read() (reading []prometheus.Metric, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), readingTimeout)
	defer cancel()
	if c.source.Queues != nil {
		reading, err = c.readJobs(ctx)
	}
	if err == nil && c.source.Quotas != nil {
		var quotas []admission.QuotaUsage
		quotas, err = c.source.Quotas(ctx)
		reading = append(reading, quotaMetrics(quotas)...)
	}
	if err != nil || len(c.source.Kinds) == 0 {
		return reading, err
	}
	hooks, err := c.source.Hooks(ctx)
	if err != nil {
		return reading, err
	}
	return append(reading, hookMetrics(hooks, c.source.Kinds)...), nil
}

func (c *databaseCollector) readJobs(ctx context.Context) (reading []prometheus.Metric, err error) {
	queues, err := c.source.Queues(ctx)
	if err != nil {
		return nil, err
	}
	for _, queue := range queues {
		name := label(queue.Queue)
		reading = append(reading, gauge(oldestDue, queue.OldestDue.Seconds(), name), gauge(dueJobs, queue.Due, name),
			gauge(buriedJobs, queue.Buried, name), flag(paused, queue.Paused, name))
	}
	limits, err := c.source.Limits(ctx)
	for _, usage := range limits[:min(len(limits), mostHandlers)] {
		name := label(usage.Rule.Handler)
		reading = append(reading, gauge(limitPlaces, usage.Rule.Limit.Max, name), gauge(limitUsed, usage.Completed+usage.Running, name))
	}
	return reading, err
}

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
