// Package fleet_test has several real workers, of all kinds, share one site.
package fleet_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/hooksink"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/stock"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// site has the plugin and testdata/php/fleet.php. Its own commands run the plain binary, which has no Go handlers.
type site struct {
	*harness.Env
}

func newSite(t *testing.T, config string) site {
	t.Helper()
	return newSiteOn(t, rigtest.Database(t), config)
}

func newSiteOn(t *testing.T, db *rig.Database, config string) site {
	t.Helper()
	env := harness.On(t, db, rigtest.Site(t, db, rig.SiteOptions{
		Plugin:  rig.PluginActive,
		Config:  fmt.Sprintf("define('FLEET_ENGINE', '%s');", rigtest.Fixture("php/fleet-engine.php")) + config,
		MustUse: []string{rigtest.Fixture("php/plain.php"), rigtest.Fixture("php/fleet.php")},
	}))
	env.Program = "github.com/queuety-worker/queuety-worker"
	return site{env}
}

// withGo gives a worker that has the Go handlers as well as what env has.
func withGo(env *harness.Env) *harness.Env {
	other := *env
	other.Program = "github.com/queuety-worker/queuety-worker/test/e2e/fleet/fleetworker"
	return &other
}

func (s site) goOnly() *harness.Env {
	return withGo(s.WithoutPHP())
}

// php runs code in the site, and returns what it printed.
func (s site) php(code string) string {
	s.T.Helper()
	return stock.Run(s.Env, code)
}

// workers starts n workers, and returns a function that stops them.
func workers(env *harness.Env, n int, flags ...string) (stop func()) {
	env.T.Helper()
	var running []*harness.Process
	for range n {
		running = append(running, env.Work(flags...))
	}
	return func() {
		for _, worker := range running {
			worker.Stop()
		}
	}
}

func (s site) hook(url string, events ...string) {
	for _, event := range events {
		s.Exec("INSERT INTO wp_queuety_webhooks (event, url) VALUES (?, ?)", event, url)
	}
}

func (s site) sink(events ...string) *hooksink.Sink {
	sink := hooksink.Start(s.T)
	s.hook(sink.URL+"/hook", events...)
	return sink
}

// texts runs a query for one column.
func (s site) texts(query string, args ...any) (values []string) {
	s.T.Helper()
	require.NoError(s.T, s.DB.SQL.SelectContext(s.T.Context(), &values, query, args...))
	return values
}

// waitForRows waits until exactly n rows are in "table WHERE condition".
func (s site) waitForRows(n int, from string) {
	s.T.Helper()
	s.WaitFor(fmt.Sprintf("%d rows in %s", n, from), func() bool { return s.Int("SELECT COUNT(*) FROM wp_queuety_"+from) == n })
}

// marked returns how often the trace has a tag.
func (s site) marked(tag string) int {
	return len(slices.DeleteFunc(s.Tags(), func(other string) bool { return other != tag }))
}

func (s site) waitForTag(tag string, n int) {
	s.T.Helper()
	s.WaitFor("the mark "+tag, func() bool { return s.marked(tag) >= n })
}

// abandon makes the jobs that meet a condition look as if their worker died an hour ago, in that attempt.
func (s site) abandon(attempt int, condition string) {
	s.Exec("UPDATE wp_queuety_jobs SET status = 'processing', attempts = ?, reserved_at = NOW() - INTERVAL 1 HOUR WHERE "+condition, attempt)
}
