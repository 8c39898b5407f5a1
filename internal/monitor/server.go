// Package monitor is what `work --listen` serves: probes, metrics, and the guard in front of the metrics and the dashboard.
package monitor

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Pages are what a worker serves once it has started.
type Pages struct {
	// Ready must not query anything, since anyone may call it.
	Ready              func() bool
	Metrics, Dashboard http.Handler
}

// Server answers the probes from the start, since a site can take long to boot, and the rest once it has its Pages.
type Server struct {
	http    http.Server
	address net.Addr
	config  Config
	pages   atomic.Pointer[Pages]
	serving sync.WaitGroup
	// endRequests cancels the queries of the requests under way.
	endRequests context.CancelFunc
}

// Listen takes the port and starts to serve. The server must be closed.
func Listen(ctx context.Context, config Config, log *slog.Logger) (*Server, error) {
	listener, err := net.ListenTCP("tcp", config.address)
	if err != nil {
		return nil, fmt.Errorf("cannot use --listen: %w; each worker needs a free port of its own", err)
	}
	// Requests outlive ctx: a worker that drains is still watched.
	requests, endRequests := context.WithCancel(context.WithoutCancel(ctx))
	s := &Server{address: listener.Addr(), config: config, endRequests: endRequests}
	s.http = http.Server{
		Handler:           s.routes(config),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	s.serving.Go(func() {
		if err := s.http.Serve(listener); requests.Err() == nil {
			log.Error("no longer listening", "error", err)
		}
	})
	return s, nil
}

// URL has the port that was chosen, if the address had 0.
func (s *Server) URL() string {
	return "http://" + s.address.String()
}

// Link opens the dashboard with the token that was made, and is empty if one was given.
// The token is in the fragment, which a browser puts into no request and no Referer.
func (s *Server) Link() string {
	if !s.config.madeToken {
		return ""
	}
	return s.URL() + "/#token=" + s.config.token
}

// Publish ends the start-up.
func (s *Server) Publish(pages Pages) {
	s.pages.Store(&pages)
}

// Close frees the port and ends the requests under way. It may be called twice.
func (s *Server) Close() {
	s.endRequests()
	_ = s.http.Close() // nothing is to be done about a listener that does not close
	s.serving.Wait()
}

func (s *Server) routes(config Config) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(func() bool { return true }))
	mux.Handle("GET /readyz", probe(func() bool {
		pages := s.pages.Load()
		return pages != nil && pages.Ready()
	}))
	mux.Handle("/", config.guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch pages := s.pages.Load(); {
		case pages == nil:
			http.Error(w, "The worker is starting.", http.StatusServiceUnavailable)
		case r.URL.Path == "/metrics":
			pages.Metrics.ServeHTTP(w, r)
		default:
			pages.Dashboard.ServeHTTP(w, r)
		}
	})))
	return mux
}

// probe is open to all, so it gives no reason.
func probe(passes func() bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if !passes() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // the client has gone
	})
}
