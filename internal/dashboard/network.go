package dashboard

import (
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/network"
)

var sitesPage = template.Must(template.ParseFS(web, "web/sites.html"))

// ForNetwork lists a network's sites, and serves the dashboard of each below sites/ID/.
func ForNetwork(sites func() []network.Site) http.Handler {
	type opened struct {
		http.Handler
		db *database.DB
	}
	var mu sync.Mutex
	dashboards, connections := map[int64]opened{}, semaphore.NewWeighted(mostConnections)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_ = sitesPage.Execute(w, sites()) // the client has gone
	})
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	mux.HandleFunc("/sites/{id}/", func(w http.ResponseWriter, r *http.Request) {
		all, id := sites(), r.PathValue("id")
		i := slices.IndexFunc(all, func(s network.Site) bool { return strconv.FormatInt(s.ID, 10) == id && s.DB != nil })
		if i < 0 {
			endpoint(func(*http.Request) (any, error) {
				return nil, refuse(http.StatusNotFound, "This worker serves no such site now.")
			}).ServeHTTP(w, r)
			return
		}
		site := all[i]
		mu.Lock()
		d := dashboards[site.ID]
		if d.db != site.DB {
			routes := newRoutes(Site{DB: site.DB, Store: site.Store, isOnNetwork: true}, admission.NewLimits(site.DB), connections)
			routes.Handle("GET /api/site", endpoint(func(*http.Request) (any, error) { return map[string]string{"site": site.Address}, nil }))
			d = opened{http.StripPrefix("/sites/"+id, routes), site.DB}
			dashboards[site.ID] = d
		}
		mu.Unlock()
		d.ServeHTTP(w, r)
	})
	return mux
}
