// Package native runs a program's Go handlers. Package jobs is its public face.
package native

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// Registry holds the handlers. A nil one is empty.
type Registry struct {
	handlers map[string]Handler
	mistakes []error
}

// Handler is a description, and the function that makes an attempt.
type Handler struct {
	attempt.Handler
	Serve func(ctx context.Context, job *attempt.Job, payload []byte) attempt.Result
}

// Add keeps either the handler or its mistakes.
func (r *Registry) Add(h Handler, mistakes ...error) {
	if r.Find(h.Name).Found {
		mistakes = append(mistakes, errors.New("the name is already registered"))
	}
	if err := errors.Join(mistakes...); err != nil {
		r.mistakes = append(r.mistakes, fmt.Errorf("register %q: %w", h.Name, err))
		return
	}
	if r.handlers == nil {
		r.handlers = map[string]Handler{}
	}
	r.handlers[h.Name] = h
}

// Find describes a handler, which may not be found.
func (r *Registry) Find(name string) attempt.Handler {
	if r == nil || !r.handlers[name].Found {
		return attempt.Handler{Name: name}
	}
	return r.handlers[name].Handler
}

// Names returns the handlers' in order, and the mistakes.
func (r *Registry) Names() ([]string, error) {
	if r == nil {
		return nil, nil
	}
	return slices.Sorted(maps.Keys(r.handlers)), errors.Join(r.mistakes...)
}
