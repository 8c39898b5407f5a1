package jobs

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/native"
)

// Transport wraps base, or [http.DefaultTransport] if that is nil, so that the worker hears when an API says stop or is down:
//
//	var client = &http.Client{Transport: jobs.Transport(nil)}
//
// A request must carry the handler's context. If the handler then returns an error, its job waits for as long as it
// was told and spends no attempt, up to 20 times. Responses and errors pass through unchanged, and no request is repeated.
func Transport(base http.RoundTripper) http.RoundTripper {
	if base == nil {
		base = http.DefaultTransport
	}
	return transport{base}
}

type transport struct {
	base http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	scope, err := native.ScopeOf[Request](request.Context())
	if err != nil {
		return t.base.RoundTrip(request)
	}
	var isConnecting atomic.Bool
	ctx := httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { isConnecting.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { isConnecting.Store(false) },
	})
	response, err := t.base.RoundTrip(request.WithContext(ctx))
	switch host := request.URL.Hostname(); {
	case err == nil && response != nil:
		scope.Job.OnSignal(attempt.ReadResponse(host, response.StatusCode, response.Header))
	case isConnecting.Load() && isUnreachable(ctx, err):
		scope.Job.OnSignal(attempt.Unreachable(host))
	default:
		scope.Job.OnSignal(attempt.Signal{Host: host})
	}
	return response, err
}

// CloseIdleConnections keeps the method of that name of an [http.Client] working.
func (t transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

// isUnreachable tells a host that does not answer from a bad certificate, and from a request that was called off.
func isUnreachable(ctx context.Context, err error) bool {
	if errors.Is(ctx.Err(), context.Canceled) {
		return false
	} else if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Op == "dial" || failed.Op == "proxyconnect"
	}
	timeout, ok := errors.AsType[net.Error](err)
	// A client's own Timeout cancels the request at the moment of the context's deadline.
	deadline, hasDeadline := ctx.Deadline()
	return (ok && timeout.Timeout()) || (hasDeadline && time.Until(deadline) <= 0)
}
