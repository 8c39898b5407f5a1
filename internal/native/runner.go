package native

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

// Runner implements attempt.Runner. Request is that of package jobs, which imports this one.
type Runner[Request any] struct {
	Registry *Registry
	Host     attempt.Host[Request]
}

// A handler gets overrunGrace to return once its context has ended, and abortGrace if the worker is stopping.
const (
	overrunGrace = 3 * time.Second
	abortGrace   = time.Second
)

var errTimedOut = errors.New("the job ran past its timeout")

// Describe implements attempt.Runner.
func (r Runner[Request]) Describe(_ context.Context, name string) (attempt.Handler, error) {
	return r.Registry.Find(name), nil
}

// Run implements attempt.Runner.
func (r Runner[Request]) Run(ctx context.Context, job *attempt.Job, start func(policy.Settings) bool) attempt.Result {
	if !start(policy.Settings{}) {
		return attempt.Result{Verdict: attempt.NotStarted}
	}
	if job.Settings.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, job.Settings.Timeout, errTimedOut)
		defer cancel()
	}
	ctx = context.WithValue(ctx, scopeKey{}, &Scope[Request]{r, job})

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
func (r Runner[Request]) call(ctx context.Context, job *attempt.Job) <-chan attempt.Result {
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
		result = r.Registry.handlers[job.Handler.Name].Serve(ctx, job, payload)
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

// Scope is what a handler's context knows about the attempt.
type Scope[Request any] struct {
	Runner[Request]
	Job *attempt.Job
}

type scopeKey struct{}

// ScopeOf fails for a context that is not a handler's.
func ScopeOf[Request any](ctx context.Context) (*Scope[Request], error) {
	if s, ok := ctx.Value(scopeKey{}).(*Scope[Request]); ok {
		return s, nil
	}
	return nil, errors.New("the context is not a handler's")
}
