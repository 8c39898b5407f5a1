package dashboard_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/dashboard"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestNoTroubledSiteIsCalledIdle(t *testing.T) {
	t.Parallel()
	var sites []network.Site
	add := func(address string, err error) *harness.Env {
		env := harness.GoOnly(t)
		store, failure := queue.NewStore(t.Context(), env.Database(), []string{"default"})
		require.NoError(t, failure)
		sites = append(sites, network.Site{
			ListedSite: network.ListedSite{ID: int64(len(sites) + 1), Address: address}, State: network.Idle, DB: store.DB, Store: store, Err: err,
		})
		return env
	}
	add("a", nil).Add("go", `{}`, harness.Columns{"available_at": "2999-01-01"})
	troubled := add("b", nil)
	troubled.Exec(`INSERT INTO wp_queuety_queue_states (queue, paused) VALUES ('mail', 1)`)
	troubled.Add("go", `{}`, harness.Columns{"status": "buried"})
	troubled.AddMany(2, "go", `{}`, harness.Columns{"available_at": harness.Ago(time.Hour), "created_at": harness.Ago(time.Hour)})
	add("c", nil).Exec(`DROP TABLE wp_queuety_queue_states`)
	add("d", errors.New("no_such_function")).Add("go", `{}`)
	all := dashboard.Network{
		DB: sites[0].DB, Sites: func() []network.Site { return sites }, InMaintenance: func() bool { return false },
		TablesOf: func(_ context.Context, id int64) (*database.DB, *queue.Store, error) {
			return sites[id-1].DB, sites[id-1].Store, nil
		},
		Workers: func(context.Context) ([]fleet.Member, error) {
			return []fleet.Member{{Worker: fleet.Worker{Host: "web1", Queues: []string{"default"}}, Alive: true}}, nil
		},
	}
	type row struct {
		Address string
		States  []string
		Figures *struct {
			Due, Buried struct{ Jobs int }
			OldestWait  float64
		}
	}
	listed := func(pages http.Handler) (rows []row) {
		troubled.WaitFor("each site to have had its turn", func() bool {
			rows = fetch[struct{ Sites []row }](t, pages, "/api/sites").Sites
			return !slices.ContainsFunc(rows, func(r row) bool { return r.Figures == nil && (r.Address != "c" || r.States[0] != "unreadable") })
		})
		return rows
	}
	pages := dashboard.ForNetwork(all)

	rows := listed(pages)
	for i, want := range [][]string{{"d", "not served"}, {"c", "unreadable"}, {"b", "backlog", "buried jobs", "paused"}, {"a", "idle"}} {
		assert.Equal(t, want, append([]string{rows[i].Address}, rows[i].States...))
	}
	assert.Equal(t, []int{2, 1}, []int{rows[2].Figures.Due.Jobs, rows[2].Figures.Buried.Jobs})
	assert.GreaterOrEqual(t, rows[2].Figures.OldestWait, 3000.0)

	for path, want := range map[string]string{
		"/sites/1/api/overview": `"host":"web1"`, "/sites/4/": "<!doctype html>", "/sites/4/api/site": "No_such_function",
		"/sites/4/api/jobs/1": "No_such_function", "/sites/9/api/overview": "no such site",
	} {
		assert.Contains(t, request(t, pages, http.MethodGet, path, "").Body.String(), want, path)
	}
	assert.NotContains(t, request(t, pages, http.MethodGet, "/sites/1/api/jobs/1", "").Body.String(), "no_worker")

	all.InMaintenance = func() bool { return true }
	assert.Equal(t, []string{"maintenance"}, listed(dashboard.ForNetwork(all))[3].States)
	require.NoError(t, all.DB.Close())
	assert.Equal(t, http.StatusServiceUnavailable, request(t, dashboard.ForNetwork(all), http.MethodGet, "/api/sites", "").Code)
}
