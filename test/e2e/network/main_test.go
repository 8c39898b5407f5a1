// Package network_test drives --network on real multisite WordPress.
package network_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

const (
	where = `Network\Where`
	act   = `Plain\Act`
)

// network has the main site and the second, which are let go after a second without work.
type network struct{ *harness.Env }

func newNetwork(t *testing.T, opts rig.SiteOptions) network {
	t.Helper()
	t.Parallel()
	opts.Multisite, opts.Config = true, opts.Config+"define('QUEUETY_WORKER_POOL_IDLE_GRACE', 1);"
	db := rigtest.Database(t)
	site := rigtest.Site(t, db, opts)
	// In this order, and only once the sites are installed.
	for i, name := range []string{"plain", "network"} {
		code, err := os.ReadFile(rigtest.Fixture("php/" + name + ".php"))
		require.NoError(t, err)
		harness.WriteFile(t, filepath.Join(site.Dir, "wp-content", "mu-plugins", fmt.Sprint(i, name, ".php")), string(code))
	}
	n := network{harness.On(t, db, site)}
	n.installTables(2)
	return n
}

func prefix(site int) string {
	if site == 1 {
		return "wp_"
	}
	return fmt.Sprintf("wp_%d_", site)
}

func (n network) installTables(site int) {
	db, err := database.Open(n.T.Context(), database.Config{DSN: n.DB.DSN, TablePrefix: prefix(site)})
	require.NoError(n.T, err)
	defer db.Close()
	require.NoError(n.T, schema.Install(n.T.Context(), db))
}

// create makes a site that has none of Queuety's tables.
func (n network) create(domain string) int {
	id, err := strconv.Atoi(n.Eval(fmt.Sprintf(`echo wp_insert_site(['domain' => '%s', 'user_id' => 1]);`, domain)))
	require.NoError(n.T, err)
	return id
}

func (n network) addSite(domain string) int {
	id := n.create(domain)
	n.installTables(id)
	return id
}

func (n network) add(site, jobs int, handler, payload string) {
	for range jobs {
		n.Exec("INSERT INTO "+prefix(site)+"queuety_jobs (handler, payload, available_at) VALUES (?, ?, UTC_TIMESTAMP())", handler, payload)
	}
}

func (n network) count(site int, status string) int {
	return n.Int("SELECT COUNT(*) FROM "+prefix(site)+"queuety_jobs WHERE status = ?", status)
}

func (n network) waitForCompleted(site, jobs int) {
	n.T.Helper()
	n.WaitFor(fmt.Sprintf("%d completed jobs on site %d", jobs, site), func() bool { return n.count(site, "completed") >= jobs })
}

// waitUntilLetGo waits until the worker has left a site's fleet.
func (n network) waitUntilLetGo(site int) {
	n.T.Helper()
	n.WaitFor("the site to be let go", func() bool { return n.Int("SELECT COUNT(*) FROM "+prefix(site)+"queuety_worker_workers") == 0 })
}

func (n network) boots(site int) (boots int) {
	written, _ := os.ReadFile(filepath.Join(n.Dir, "boots")) // there may be none yet
	for _, id := range strings.Fields(string(written)) {
		if id == strconv.Itoa(site) {
			boots++
		}
	}
	return boots
}

// place is where a job ran.
type place struct {
	Site                  int
	Host, Prefix          string
	Switched, HTTPS, Shop bool
}

func (n network) places() map[string]place {
	all := map[string]place{}
	for _, mark := range n.Trace() {
		var p place
		require.NoError(n.T, json.Unmarshal(mark.Data, &p))
		all[mark.Tag] = p
	}
	return all
}

func waitForLog(n network, worker *harness.Process, text string) {
	n.T.Helper()
	n.WaitFor("the log to say "+text, func() bool { return strings.Contains(worker.Stderr(), text) })
}
