package monitor

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Site is one site of a network.
type Site struct {
	Address           string
	IsFailing, Booted bool
	// Database is nil for a site without tables that can be read.
	Database *Database
}

var (
	siteUp     = describe("site_up", "Whether a site of the network boots and its tables can be read.", "site")
	siteBooted = describe("site_booted", "Whether it is booted for work now.", "site")
)

// ForSite returns the counters of one site of a network, whose series have the label site.
func (m *Metrics) ForSite(address string) *Metrics {
	m.sitesMu.Lock()
	defer m.sitesMu.Unlock()
	if m.sites[address] == nil {
		m.sites[address] = &Metrics{}
		m.sites[address].count(prometheus.WrapRegistererWith(prometheus.Labels{"site": label(address)}, m.registry), m.sources.Queues)
	}
	return m.sites[address]
}

// sitesCollector reads one site after another, so that a scrape takes one connection however many there are.
type sitesCollector struct {
	sites func() []Site

	mu        sync.Mutex
	databases map[string]*databaseCollector
}

// Describe sends nothing, as that of a single site.
func (*sitesCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c *sitesCollector) Collect(out chan<- prometheus.Metric) {
	began := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.databases
	c.databases = map[string]*databaseCollector{}
	for _, site := range c.sites() {
		name := label(site.Address)
		out <- flag(siteUp, !site.IsFailing, name)
		out <- flag(siteBooted, site.Booted, name)
		if site.Database == nil {
			continue
		}
		database := known[name]
		if database == nil {
			database = &databaseCollector{}
		}
		c.databases[name], database.source = database, *site.Database
		var collector prometheus.Collector = database
		if time.Since(began) > readingTimeout/2 {
			collector = prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { out <- flag(readingOK, false) })
		}
		prometheus.WrapCollectorWith(prometheus.Labels{"site": name}, collector).Collect(out)
	}
}
