package monitor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

const (
	// readingMaxAge is how long scrapes share one reading of the database.
	readingMaxAge = 2 * time.Second
	// readingTimeout leaves time to send the other metrics, within the 10 s that Prometheus waits.
	readingTimeout = 5 * time.Second
)

// Database reads the figures that all workers share.
type Database struct {
	Queues func(context.Context) ([]admin.QueueGauges, error)
	Limits func(context.Context) ([]rows.Usage, error)
	Quotas func(context.Context) ([]admission.QuotaUsage, error)
	Log    *slog.Logger
}

var (
	readingOK   = describe("database_metrics_up", "Whether the queue and limit metrics could be read from the database.")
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
	if err != nil || c.source.Quotas == nil {
		return reading, err
	}
	quotas, err := c.source.Quotas(ctx)
	return append(reading, quotaMetrics(quotas)...), err
}
