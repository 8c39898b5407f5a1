package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/native"
)

// Registry holds a program's Go handlers. Fill it with [Register], then pass it to app.Main.
type Registry native.Registry

type handler struct {
	attempt.Handler
	run        func(ctx context.Context, job *Job) error
	middleware []Middleware
}

// serve runs the handler inside its middleware. A middleware may skip the handler or swallow its error,
// which completes the job with a note.
func (h *handler) serve(ctx context.Context, running *attempt.Job, payload []byte) attempt.Result {
	job := &Job{
		ID: running.ID, Queue: running.Queue, Handler: h.Name, Priority: Priority(running.Priority),
		Attempt: running.Attempt, MaxAttempts: running.Settings.MaxAttempts, Payload: payload,
	}
	note := "A middleware skipped the job."
	next := func(ctx context.Context) error {
		err := h.run(ctx, job)
		if note = ""; err != nil {
			note = "A middleware swallowed the error: " + err.Error()
		}
		return err
	}
	for _, middleware := range slices.Backward(h.middleware) {
		inner := next
		next = func(ctx context.Context) error { return middleware(ctx, job, inner) }
	}
	err := next(ctx)
	result := resultOf(err)
	result.Returned = err
	if result.Verdict == attempt.Succeeded {
		result.Note = note
	}
	return result
}

// NewRegistry returns an empty registry.
func NewRegistry() *Registry {
	return &Registry{}
}

// Register makes fn the handler of the jobs dispatched under exactly this name. It takes the place of
// a PHP handler of the same name.
//
// The payload is decoded into P as by encoding/json; unknown keys are ignored, and a payload that does
// not fit buries the job. A nil error completes the job. Any other error, or a panic, fails the attempt,
// except for [Bury], [Snooze] and [RetryAfter]. fn runs on many goroutines at once. Its context ends when the job
// times out or the worker loses its claim, but not when the worker begins to shut down.
//
// A mistake, such as a name registered twice, stops the program when it starts.
func Register[P any](reg *Registry, name string, fn func(ctx context.Context, job *Job, payload P) error, options ...Option) {
	h := &handler{Handler: attempt.Handler{Name: name, Found: true}}
	h.run = func(ctx context.Context, job *Job) error {
		var payload P
		if err := bindPayload(job.Payload, &payload); err != nil {
			return &unfitPayloadError{err}
		}
		return fn(ctx, job, payload)
	}

	mistakes := []error{checkName("handler", name, longestHandler)}
	if fn == nil {
		mistakes = append(mistakes, errors.New("the function is nil"))
	}
	for _, option := range options {
		if option == nil {
			mistakes = append(mistakes, errors.New("an option is nil"))
		} else {
			mistakes = append(mistakes, option(h))
		}
	}
	(*native.Registry)(reg).Add(native.Handler{Handler: h.Handler, Serve: h.serve}, mistakes...)
}

// Names returns the registered names in order, or the mistakes that were made in registering.
// A nil registry is empty.
func (r *Registry) Names() ([]string, error) {
	return (*native.Registry)(r).Names()
}

// The widths of the plugin's columns, in characters.
const (
	longestHandler = 255
	longestQueue   = 64
	longestGroup   = 191
)

func checkName(kind, name string, longest int) error {
	switch {
	case strings.TrimSpace(name) == "":
		return fmt.Errorf("the %s name is empty", kind)
	case !utf8.ValidString(name):
		return fmt.Errorf("the %s name is not UTF-8", kind)
	case utf8.RuneCountInString(name) > longest:
		return fmt.Errorf("the %s name is longer than %d characters", kind, longest)
	}
	return nil
}
