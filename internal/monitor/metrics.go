package monitor

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

const prefix = "queuety_worker_"

// Metrics watches a worker, and serves what it has seen to Prometheus.
type Metrics struct {
	*attempts
	*hookRuns
	sources  Sources
	registry *prometheus.Registry
	vitals   atomic.Pointer[func() Vitals]

	sitesMu sync.Mutex
	sites   map[string]*Metrics
}

// Sources are what Metrics asks when it is scraped.
type Sources struct {
	// Queues are the worker's, in its order.
	Queues []string
	// Stopping is closed when the worker begins to drain.
	Stopping <-chan struct{}
	// PHP is nil in a Go-only worker.
	PHP      func() bridge.Vitals
	Database Database
	// Sites takes the place of Database on a network, where jobs are counted through [Metrics.ForSite].
	Sites func() []Site
	// DroppedLines counts the output that its reader did not take.
	DroppedLines func() int64
}

// NewMetrics reads nothing until it is scraped.
func NewMetrics(sources Sources) *Metrics {
	m := &Metrics{sources: sources, registry: prometheus.NewRegistry(), sites: map[string]*Metrics{}}
	if sources.Sites != nil {
		m.registry.MustRegister(&sitesCollector{sites: sources.Sites})
	} else {
		m.count(m.registry, sources.Queues)
		m.registry.MustRegister(&databaseCollector{source: sources.Database})
	}
	m.registry.MustRegister(
		prometheus.CollectorFunc(m.collectVitals), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return m
}

// count sets up the counters of one site's work.
func (m *Metrics) count(registry prometheus.Registerer, queues []string) {
	m.attempts, m.hookRuns = newAttempts(registry, queues), newHookRuns(registry)
}

// Handler serves /metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// Vitals are a worker's state.
type Vitals struct {
	queue.Vitals
	Slots, BusySlots int
}

// Watch gives it a way to ask for the worker's state, from any goroutine.
func (m *Metrics) Watch(vitals func() Vitals) {
	m.vitals.Store(&vitals)
}

// Ready reports whether the worker can take jobs now.
func (m *Metrics) Ready() bool {
	if timing.IsClosed(m.sources.Stopping) {
		return false
	}
	if m.sources.PHP != nil {
		if php := m.sources.PHP(); php.CannotBoot || php.InMaintenance {
			return false
		}
	}
	vitals := m.workerVitals()
	return vitals.ReachesDatabase && !vitals.Stalled
}

// ReachesDatabase is the result of the last heartbeat.
func (m *Metrics) ReachesDatabase() bool {
	return m.workerVitals().ReachesDatabase
}

func (m *Metrics) workerVitals() Vitals {
	if vitals := m.vitals.Load(); vitals != nil {
		return (*vitals)()
	}
	return Vitals{}
}

var (
	ready        = describe("ready", "Whether the worker can take jobs, as /readyz says.")
	databaseUp   = describe("database_up", "Whether the last heartbeat reached the database.")
	slots        = describe("slots", "How many jobs the worker may run at once.")
	busySlots    = describe("busy_slots", "How many of the slots are in use.")
	workerErrors = describe("errors_total", "Faults of the worker's own work, such as a claim that keeps failing. Not failures of jobs.")
	droppedLines = describe("log_dropped_lines_total", "Lines of standard error and standard output that were dropped, because their reader fell behind or went away.")
	phpUp        = describe("php_up", "Whether the last attempt to start a PHP process succeeded.")
	phpProcesses = describe("php_processes", "PHP processes that are idle or at work.")
	phpRestarts  = describe("php_restarts_total", "PHP processes that were taken out of service: as planned, or after a fault.", "reason")
)

func (m *Metrics) collectVitals(out chan<- prometheus.Metric) {
	vitals := m.workerVitals()
	out <- flag(ready, m.Ready())
	out <- flag(databaseUp, vitals.ReachesDatabase)
	out <- gauge(slots, vitals.Slots)
	out <- gauge(busySlots, vitals.BusySlots)
	out <- counter(workerErrors, vitals.Errors)
	out <- counter(droppedLines, m.sources.DroppedLines())
	if m.sources.PHP != nil {
		php := m.sources.PHP()
		out <- flag(phpUp, !php.CannotBoot)
		out <- gauge(phpProcesses, php.Processes)
		out <- counter(phpRestarts, php.Recycled, "planned")
		out <- counter(phpRestarts, php.Lost, "fault")
	}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

func gauge[N int | int64 | float64](desc *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func flag(desc *prometheus.Desc, isSet bool, labels ...string) prometheus.Metric {
	if isSet {
		return gauge(desc, 1, labels...)
	}
	return gauge(desc, 0, labels...)
}

func counter(desc *prometheus.Desc, value int64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

// label makes a name fit to be a label's value: the library panics at invalid UTF-8.
func label(name string) string {
	return strings.ToValidUTF8(name, "\uFFFD")
}
