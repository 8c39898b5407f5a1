// Package parity_test drains the same queue contents under the plugin's worker and under ours, and compares the results.
package parity_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/hooksink"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/stock"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { harness.Main(m) }

const queues = "critical,default,low,budget"

// tables are the plugin's, without their prefix.
var tables = []string{
	"jobs", "logs", "batches", "schedules", "locks", "queue_states", "webhooks", "workflows", "workflow_events",
	"workflow_dependencies", "workflow_dispatch_keys", "signals", "chunks", "artifacts", "state_machines", "state_machine_events",
}

// sites lends sites to parallel subtests, since a site costs more than a scenario.
type sites chan *harness.Env

func newSites(t *testing.T, n int, config string) sites {
	pool := make(sites, n)
	for range n {
		pool <- harness.WithSite(t, siteOptions(config))
	}
	return pool
}

func siteOptions(config string) rig.SiteOptions {
	return rig.SiteOptions{
		Plugin:  rig.PluginActive,
		Config:  fmt.Sprintf("define('PARITY_DIR', '%s');", rigtest.Fixture("parity")) + config,
		MustUse: []string{rigtest.Fixture("parity/site.php")},
	}
}

// scene is a site with the queue contents that some PHP code has made.
type scene struct {
	*harness.Env
	sink   *hooksink.Sink
	seeded map[string][]row
}

type row map[string]any

// seed borrows a site for the rest of the test, empties it and runs code in the namespace of the fixtures.
func (pool sites) seed(t *testing.T, code string) *scene {
	lent := <-pool
	t.Cleanup(func() { pool <- lent })
	env := *lent
	env.T = t
	s := &scene{Env: &env, seeded: map[string][]row{}}
	s.rewind()
	s.Eval(`namespace Scn; use Queuety\Queuety; require PARITY_DIR . '/seeding.php';` + code)
	for _, table := range tables {
		s.seeded[table] = s.rows("SELECT * FROM wp_queuety_" + table)
	}
	s.rewind()
	return s
}

// rewind puts back the seeded rows, with an empty trace and a new receiver for every webhook event.
func (s *scene) rewind() {
	for _, table := range tables {
		if s.Int("SELECT COUNT(*) FROM wp_queuety_"+table) > 0 || table == "jobs" || table == "batches" {
			s.Exec("TRUNCATE wp_queuety_" + table)
		}
		for _, r := range s.seeded[table] {
			columns := slices.Sorted(maps.Keys(r))
			values := make([]any, len(columns))
			for i, column := range columns {
				values[i] = r[column]
			}
			s.Exec("INSERT INTO wp_queuety_"+table+" SET `"+strings.Join(columns, "` = ?, `")+"` = ?", values...)
		}
	}
	if len(s.rows("SHOW TABLES LIKE 'wp_queuety_worker_limits'")) > 0 {
		s.Exec("DELETE FROM wp_queuety_worker_limits") // a limit that a payload has carried would outlast its scenario
	}
	s.Exec("DELETE FROM wp_options WHERE option_name = 'scn_option'")
	s.Dir, s.sink = s.T.TempDir(), hooksink.Start(s.T)
}

func (s *scene) hook(event, url string) {
	s.Exec("INSERT INTO wp_queuety_webhooks (event, url) VALUES (?, ?)", event, url)
}

func (s *scene) hookAll() {
	for _, event := range []string{"job.completed", "job.failed", "job.buried", "workflow.failed"} {
		s.hook(event, s.sink.URL+"/hook")
	}
}

func (s *scene) rows(query string) (all []row) {
	found, err := s.DB.SQL.QueryxContext(s.T.Context(), query)
	require.NoError(s.T, err)
	defer found.Close()
	for found.Next() {
		r := row{}
		require.NoError(s.T, found.MapScan(r))
		for column, value := range r {
			if text, ok := value.([]byte); ok {
				r[column] = string(text)
			}
		}
		all = append(all, r)
	}
	require.NoError(s.T, found.Err())
	return all
}

// upkeep is a task to run before the drain, as each worker spells it.
type upkeep struct {
	php     string
	command []string
}

var (
	noUpkeep  = upkeep{}
	recovery  = upkeep{`Queuety::recover_stale_jobs();`, []string{"recover"}}
	schedules = upkeep{`Queuety::run_scheduler();`, []string{"schedule", "run"}}
)

func (s *scene) drainByPlugin(first upkeep) {
	s.hookAll()
	stock.Run(s.Env, first.php+`Queuety::flush_queue('`+queues+`');`)
}

func (s *scene) drainByUs(first upkeep) {
	s.hookAll()
	if first.command != nil {
		s.MustRun(first.command...)
	}
	s.MustRun("flush", "--workers=1", "--queue="+queues)
}
