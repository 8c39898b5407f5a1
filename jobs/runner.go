package jobs

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// Runner is how the worker calls the handlers.
func (r *Registry) Runner(host attempt.Host[Request]) attempt.Runner {
	if r == nil {
		r = NewRegistry()
	}
	return &runner{registry: r, host: host}
}

type runner struct {
	registry *Registry
	host     attempt.Host[Request]
}

// A handler gets overrunGrace to return once its context has ended, and abortGrace if the worker is stopping.
const (
	overrunGrace = 3 * time.Second
	abortGrace   = time.Second
)

var errTimedOut = errors.New("the job ran past its timeout")

func (r *runner) Describe(_ context.Context, name string) (attempt.Handler, error) {
	if h := r.registry.handlers[name]; h != nil {
		return h.Handler, nil
	}
	return attempt.Handler{Name: name}, nil
}

func (r *runner) Run(ctx context.Context, job *attempt.Job, start func(policy.Settings) bool) attempt.Result {
	if !start(policy.Settings{}) {
		return attempt.Result{Verdict: attempt.NotStarted}
	}
	if job.Settings.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, job.Settings.Timeout, errTimedOut)
		defer cancel()
	}
	ctx = context.WithValue(ctx, scopeKey{}, &scope{runner: r, job: job})

	done := r.call(ctx, job)
	select {
	case result := <-done:
		return result
	case <-ctx.Done():
	}
	grace := overrunGrace
	if errors.Is(context.Cause(ctx), attempt.ErrAborted) {
		grace = abortGrace
	}
	select {
	case result := <-done:
		return result
	case <-time.After(grace):
		result := attempt.TimedOut(job.Settings.Timeout)
		result.Overrun = func() attempt.Result { return <-done }
		return result
	}
}

// call runs the handler on a goroutine of its own, so that even runtime.Goexit ends only the attempt.
func (r *runner) call(ctx context.Context, job *attempt.Job) <-chan attempt.Result {
	done := make(chan attempt.Result, 1)
	payload := job.Payload
	go func() {
		growStack()
		var result attempt.Result
		defer func() {
			if value := recover(); value != nil {
				result = crashed(fmt.Sprintf("panic: %v", value))
			} else if result.Verdict == attempt.NotStarted {
				result = crashed("the handler called runtime.Goexit")
			} else if result.Verdict == attempt.Failed && errors.Is(context.Cause(ctx), errTimedOut) {
				result = attempt.TimedOut(job.Settings.Timeout)
			}
			done <- result
		}()
		result = r.registry.handlers[job.Handler.Name].serve(ctx, &Job{
			ID:          job.ID,
			Queue:       job.Queue,
			Handler:     job.Handler.Name,
			Priority:    Priority(job.Priority),
			Attempt:     job.Attempt,
			MaxAttempts: job.Settings.MaxAttempts,
			Payload:     payload,
		})
	}()
	return done
}

// growStack makes a new goroutine's stack fit for binding a payload. Growing it later, deep in the decoder, costs far more.
//
//go:noinline
func growStack() {
	var frame [5 << 10]byte
	runtime.KeepAlive(&frame)
}

func crashed(message string) attempt.Result {
	return attempt.Result{
		Verdict: attempt.Failed,
		Failure: attempt.Failure{Message: message, Class: "panic", Trace: string(debug.Stack())},
	}
}

// scope is what a handler's context knows about the attempt.
type scope struct {
	runner *runner
	job    *attempt.Job
}

type scopeKey struct{}

func scopeOf(ctx context.Context) (*scope, error) {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return s, nil
	}
	return nil, errors.New("the context is not a handler's")
}
