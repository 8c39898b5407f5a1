// Package hooksink receives webhooks on loopback.
package hooksink

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"testing"
)

// Request is a request that has arrived.
type Request struct {
	Method, Path, Body string
	Header             http.Header
	// Event and JobID are read from the body.
	Event string
	JobID int64
}

// Sink is a server that records requests. It redirects /moved to /hook, answers /broken with an error,
// and leaves /held unanswered until Release.
type Sink struct {
	URL string
	// Release lets /held answer from now on.
	Release func()

	released chan struct{}
	mu       sync.Mutex
	requests []Request
}

// Start starts a sink, which stops when the test ends.
func Start(t *testing.T) *Sink {
	t.Helper()
	s := &Sink{released: make(chan struct{})}
	s.Release = sync.OnceFunc(func() { close(s.released) })
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	t.Cleanup(s.Release)
	s.URL = server.URL
	return s
}

func (s *Sink) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the sender has given up
	}
	var decoded struct {
		Event string
		Data  struct {
			JobID int64 `json:"job_id"`
		}
	}
	_ = json.Unmarshal(body, &decoded) // a GET has no body
	s.mu.Lock()
	s.requests = append(s.requests, Request{
		Method: r.Method, Path: r.URL.RequestURI(), Body: string(body), Header: r.Header, Event: decoded.Event, JobID: decoded.Data.JobID,
	})
	s.mu.Unlock()

	switch r.URL.Path {
	case "/moved":
		http.Redirect(w, r, "/hook", http.StatusFound)
	case "/broken":
		w.WriteHeader(http.StatusInternalServerError)
	case "/held":
		select {
		case <-s.released:
		case <-r.Context().Done():
		}
	}
}

// Requests returns what has arrived at a path, or at any if path is empty.
func (s *Sink) Requests(path string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return path != "" && r.Path != path })
}

// Events returns the names of a job's events, in the order of their arrival.
func (s *Sink) Events(jobID int64) (events []string) {
	for _, r := range s.Requests("") {
		if r.JobID == jobID {
			events = append(events, r.Event)
		}
	}
	return events
}

var (
	timestamp = regexp.MustCompile(`"timestamp":"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"`)
	duration  = regexp.MustCompile(`"duration_ms":\d+`)
)

// Timeless returns the body with T for a well-formed timestamp and N for a duration.
func (r Request) Timeless() string {
	return duration.ReplaceAllString(timestamp.ReplaceAllString(r.Body, `"timestamp":T`), `"duration_ms":N`)
}
