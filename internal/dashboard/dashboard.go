// Package dashboard serves the web page of `work --listen` and the JSON behind it. Whoever mounts it must guard it.
package dashboard

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

//go:embed web
var web embed.FS

const (
	// mostConnections is the dashboard's share of the worker's pool, however many people watch.
	mostConnections = 2
	// patience is shorter than the page's, which can so tell a silent database from a silent worker.
	patience = 7 * time.Second
)

// Site is what a dashboard shows.
type Site struct {
	DB *database.DB
	// Store is nil where no jobs are worked, and Owners where PHP is not to be asked.
	Store  *queue.Store
	Owners admin.Owners

	// network is nil for a single site, and id is the site's number on it.
	network *Network
	id      int64
}

type dashboard struct {
	Site
	limiter     *admission.Limits
	connections *semaphore.Weighted
	overview    *cache[overview]
	histories   map[string]*cache[history]
	hooks       *cache[*admin.Hooks]
	owners      map[string]string
	ownersAsked timing.Throttle
}

// New returns the dashboard. It reads the database only while it answers a request.
func New(site Site, limits *admission.Limits) http.Handler {
	return newRoutes(site, limits, semaphore.NewWeighted(mostConnections))
}

func servePage(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, web, "web/index.html")
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, web, "web/assets/"+r.PathValue("name"))
}

func newRoutes(site Site, limits *admission.Limits, connections *semaphore.Weighted) *http.ServeMux {
	d := &dashboard{Site: site, limiter: limits, connections: connections, histories: map[string]*cache[history]{}}
	d.overview, d.hooks = newCache(d.connections, d.readOverview), newCache(d.connections, d.readHooks)
	for name, span := range spans {
		chart := &timeline{store: site.Store, span: span, known: map[int64]step{}}
		d.histories[name] = newCache(d.connections, chart.read)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", servePage)
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	mux.Handle("GET /api/overview", endpoint(func(r *http.Request) (any, error) { return d.overview.get(r.Context()) }))
	mux.Handle("GET /api/hooks", endpoint(d.listHooks))
	mux.Handle("POST /api/hooks/pause", d.onHook(admin.PauseHook))
	mux.Handle("POST /api/hooks/resume", d.onHook(admin.ResumeHook))
	mux.Handle("POST /api/hooks/set", d.changeHook(d.setHook))
	mux.Handle("GET /api/runs", d.uncached(d.listRuns))
	mux.Handle("GET /api/runs/{id}", d.uncached(d.showRun))
	mux.Handle("POST /api/runs/{id}/retry", d.action(d.retryRun))
	if site.Store == nil {
		mux.Handle("GET /api/jobs", endpoint(hasNoJobs))
		mux.Handle("GET /api/jobs/{id}", endpoint(hasNoJobs))
		return mux
	}
	mux.Handle("GET /api/history/{span}", endpoint(d.history))
	mux.Handle("GET /api/jobs", d.uncached(d.listJobs))
	mux.Handle("GET /api/jobs/{id}", d.uncached(d.showJob))
	mux.Handle("POST /api/jobs/{id}/retry", d.action(d.retry))
	mux.Handle("POST /api/jobs/retry", d.action(d.retryAll))
	mux.Handle("POST /api/queues/pause", d.action(d.pause))
	mux.Handle("POST /api/queues/resume", d.action(d.resume))
	return mux
}

func hasNoJobs(*http.Request) (any, error) {
	return nil, refuse(http.StatusNotFound, "Queuety is not active on this site, so it has no jobs. Its events and actions are under Hooks.")
}

// endpoint answers with JSON. Any error but a refusal is the database's.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	answer, err := e(r.WithContext(ctx))
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := http.StatusServiceUnavailable
		if refused, ok := errors.AsType[refusal](err); ok {
			status = refused.status
		} else if refused, ok := errors.AsType[admin.Refusal](err); ok {
			status, err = http.StatusConflict, errors.New(sentence(string(refused)))
		} else if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("no answer within %s", patience)
		}
		w.WriteHeader(status)
		answer = map[string]string{"error": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(answer) // the client has gone
}

func (d *dashboard) uncached(answer endpoint) endpoint {
	return func(r *http.Request) (any, error) {
		if err := d.connections.Acquire(r.Context(), 1); err != nil {
			return nil, err
		}
		defer d.connections.Release(1)
		return answer(r)
	}
}

// refusal is a request that cannot be met, with a sentence for whoever made it.
type refusal struct {
	status  int
	message string
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

func (r refusal) Error() string {
	return r.message
}

// convert never returns nil, which JSON would spell null.
func convert[From, To any](all []From, one func(From) To) []To {
	converted := make([]To, len(all))
	for i, from := range all {
		converted[i] = one(from)
	}
	return converted
}

func orZero[T any](nullable *T) (value T) {
	if nullable != nil {
		value = *nullable
	}
	return value
}

// unix takes a time that was read off a clock so far ahead of UTC. It gives 0 for NULL and for the zero date.
func unix(t *time.Time, offset time.Duration) int64 {
	if orZero(t).IsZero() {
		return 0
	}
	return t.Add(-offset).Unix()
}

func cut(text *string, bytes int) string {
	whole := orZero(text)
	if len(whole) <= bytes {
		return whole
	}
	return strings.ToValidUTF8(whole[:bytes], "") + "… (cut)"
}
