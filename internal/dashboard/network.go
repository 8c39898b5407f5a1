package dashboard

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	runs "github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/queue"
)

// Network is what the dashboard of a multisite network shows.
type Network struct {
	// DB is that of any site.
	DB            *database.DB
	Sites         func() []network.Site
	TablesOf      func(ctx context.Context, id int64) (*database.DB, *queue.Store, error)
	Workers       func(context.Context) ([]fleet.Member, error)
	InMaintenance func() bool
	// Kinds are those of the hooks that are worked.
	Kinds []runs.Kind
}

// ForNetwork lists a network's sites, and serves the dashboard of each below sites/ID/.
func ForNetwork(n Network) http.Handler {
	connections := semaphore.NewWeighted(mostConnections)
	list := newCache(connections, (&siteList{Network: &n}).read)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, web, "web/sites.html") })
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	mux.Handle("GET /api/sites", endpoint(func(r *http.Request) (any, error) { return list.get(r.Context()) }))
	// These need no tables, so that a page can say why a site has none.
	mux.HandleFunc("GET /sites/{id}/{$}", servePage)
	mux.HandleFunc("GET /sites/{id}/assets/{name}", serveAsset)
	mux.Handle("GET /sites/{id}/api/site", endpoint(func(r *http.Request) (any, error) {
		site, err := n.siteIn(r)
		return map[string]string{"site": site.Address, "problem": n.problemOf(site)}, err
	}))
	mux.Handle("/sites/{id}/api/", &siteRoutes{Network: &n, connections: connections, opened: map[int64]openedSite{}})
	return mux
}

func (n *Network) siteIn(r *http.Request) (network.Site, error) {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // no site has 0
	return n.site(id)
}

func (n *Network) site(id int64) (network.Site, error) {
	all := n.Sites()
	if i := slices.IndexFunc(all, func(s network.Site) bool { return s.ID == id }); i >= 0 {
		return all[i], nil
	}
	return network.Site{}, refuse(http.StatusNotFound, "This worker serves no such site now.")
}

// problemOf says why none of a site's work runs, if that is so.
func (n *Network) problemOf(site network.Site) string {
	switch {
	case n.InMaintenance():
		return "The network is in maintenance."
	case site.Err != nil:
		return sentence(site.Err.Error())
	}
	return ""
}

// siteRoutes keeps the dashboard of each site for as long as it has the same tables.
type siteRoutes struct {
	*Network
	connections *semaphore.Weighted

	mu     sync.Mutex
	opened map[int64]openedSite
}

type openedSite struct {
	http.Handler
	db *database.DB
}

func (s *siteRoutes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routes, err := s.open(r)
	if err != nil {
		routes = endpoint(func(*http.Request) (any, error) { return nil, err })
	}
	http.StripPrefix("/sites/"+r.PathValue("id"), routes).ServeHTTP(w, r)
}

func (s *siteRoutes) open(r *http.Request) (http.Handler, error) {
	site, err := s.siteIn(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	db, store, err := s.TablesOf(ctx, site.ID)
	switch {
	case site.Err != nil && store == nil && (db == nil || len(s.Kinds) == 0 || err != nil):
		return nil, refuse(http.StatusNotFound, "The site's tables cannot be shown until that is mended.")
	case err != nil:
		return nil, err
	case site.State == network.Starting:
		return nil, refuse(http.StatusNotFound, "The site has not been booted yet.")
	case db == nil:
		return nil, refuse(http.StatusNotFound, "Queuety is not active on this site, and the worker runs no events or actions.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened[site.ID].db != db {
		s.opened[site.ID] = openedSite{newRoutes(Site{DB: db, Store: store, network: s.Network, id: site.ID}, admission.NewLimits(db), s.connections), db}
	}
	return s.opened[site.ID], nil
}

// networkWorkers have this worker's problem with the site, since they boot the same code.
func (d *dashboard) networkWorkers(ctx context.Context) ([]fleet.Member, error) {
	if d.network == nil {
		return nil, nil
	}
	site, err := d.network.site(d.id)
	if err != nil {
		return nil, err
	}
	members, err := d.network.Workers(ctx)
	if problem := d.network.problemOf(site); problem != "" {
		for i := range members {
			members[i].Abilities = &fleet.Abilities{PHP: true, Problem: problem, InMaintenance: d.network.InMaintenance()}
		}
	}
	return members, err
}

func (d *dashboard) readFleet(ctx context.Context) (admin.Fleet, error) {
	workers, err := admin.ReadFleet(ctx, d.DB)
	if err != nil {
		return workers, err
	}
	ofNetwork, err := d.networkWorkers(ctx)
	workers.Include(ofNetwork)
	return workers, err
}
