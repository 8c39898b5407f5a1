package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// api is a service on loopback that enforces limits for each key by itself, and counts failed calls too.
type api struct {
	url     string
	windows []limit
	// failEvery, if set, fails each nth call, and refuseAt answers that one call with 429 and a Retry-After of holdSeconds.
	failEvery, refuseAt int
	// downFor is how long it answers 503, from its first call.
	downFor time.Duration

	mu               sync.Mutex
	calls            map[string][]apiCall
	total, whileDown int
	// over counts the units beyond a limit.
	over       int
	refusedKey string
	refusedAt  time.Time
}

const holdSeconds = 2

type apiCall struct {
	at    time.Time
	units int
}

// serve runs the API while use does. Its counts may be read afterwards.
func (a *api) serve(ctx context.Context, use func() error) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	a.url, a.calls = "http://"+listener.Addr().String(), map[string][]apiCall{}
	server := &http.Server{Handler: a, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends with an error
	return errors.Join(use(), server.Shutdown(context.WithoutCancel(ctx)))
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := r.FormValue("key")
	units, _ := strconv.Atoi(r.FormValue("units"))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls[key], a.total = append(a.calls[key], apiCall{time.Now(), units}), a.total+1

	calls, over := a.calls[key], 0
	for _, l := range a.windows {
		used := 0
		for i := len(calls) - 1; i >= 0 && calls[len(calls)-1].at.Sub(calls[i].at) < l.window; i-- {
			used += calls[i].units
		}
		over = max(over, min(used-l.runs, units))
	}
	switch a.over += over; {
	case time.Since(calls[0].at) < a.downFor:
		a.whileDown++
		w.WriteHeader(http.StatusServiceUnavailable)
	case over > 0:
		w.WriteHeader(http.StatusTooManyRequests)
	case a.total == a.refuseAt:
		a.refusedKey, a.refusedAt = key, time.Now()
		w.Header().Set("Retry-After", strconv.Itoa(holdSeconds))
		w.WriteHeader(http.StatusTooManyRequests)
	case a.failEvery > 0 && a.total%a.failEvery == 0:
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (a *api) awaitCalls(ctx context.Context, n int) error {
	return poll(ctx, 100*time.Millisecond, time.Now().Add(time.Minute), func() (bool, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.total >= n, nil
	})
}
