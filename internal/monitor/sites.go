package monitor

import (
	"slices"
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

// siteReadingMaxAge is how long a site's last reading is shown while scrapes have no time for a new one.
const siteReadingMaxAge = 5 * time.Minute

// sitesCollector reads one site after another, so that a scrape takes one connection however many there are.
// It starts with the oldest reading, so that the sites take turns where a scrape cannot reach them all.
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
	var names []string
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
		names = append(names, name)
	}
	slices.SortStableFunc(names, func(a, b string) int { return c.databases[a].readAt.Compare(c.databases[b].readAt) })
	for _, name := range names {
		database := c.databases[name]
		collect := database.send
		if time.Since(began) <= readingTimeout/2 {
			collect = database.Collect
		} else if time.Since(database.readAt) > siteReadingMaxAge {
			collect = func(out chan<- prometheus.Metric) { out <- flag(readingOK, false) }
		}
		prometheus.WrapCollectorWith(prometheus.Labels{"site": name}, prometheus.CollectorFunc(collect)).Collect(out)
	}
}
