// Package limiter sets and asks about the rate limits that a fleet of workers shares.
// [Limiter] matches the three calls of the plugin's rate limiter.
package limiter

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// Limiter sets and reads rate limits. Its answers cover all workers on the database. It is safe for concurrent use.
type Limiter admission.Limits

// New returns a limiter for the site of db. It creates or migrates the worker's own tables.
func New(ctx context.Context, db *wpdb.DB) (*Limiter, error) {
	if err := schema.Prepare(ctx, (*database.DB)(db)); err != nil {
		return nil, err
	}
	return (*Limiter)(admission.NewLimits((*database.DB)(db))), nil
}

var errNoLimiter = errors.New("the context has no limiter; under jobstest, give Run one from limiter.NewContext")

func (l *Limiter) usage(ctx context.Context, handler string) (rows.Usage, error) {
	if l == nil {
		return rows.Usage{}, errNoLimiter
	}
	return (*admission.Limits)(l).Usage(ctx, rows.UsageQuery{Handler: handler})
}

// Register limits a handler, Go or PHP, to runs in any window. It counts as a limit given at dispatch:
// it holds for every job claimed from now on, until it is replaced or `limit unset` removes it.
func (l *Limiter) Register(ctx context.Context, handler string, runs int, window time.Duration) error {
	if l == nil {
		return errNoLimiter
	}
	return (*admission.Limits)(l).Set(ctx, rows.Rule{Handler: handler, Source: rows.FromDispatch, Limit: policy.NewLimit(int64(runs), window)})
}

// IsLimited reports whether all the places of a handler's limit are taken. A job that is running holds one.
func (l *Limiter) IsLimited(ctx context.Context, handler string) (bool, error) {
	usage, err := l.usage(ctx, handler)
	return usage.Full, err
}

// TimeUntilAvailable returns how long it is until a handler's limit has a free place: zero if it has one, or no limit.
// It assumes that the running jobs succeed at once.
func (l *Limiter) TimeUntilAvailable(ctx context.Context, handler string) (time.Duration, error) {
	usage, err := l.usage(ctx, handler)
	return usage.Wait, err
}

type contextKey struct{}

// NewContext returns a context that carries l.
func NewContext(ctx context.Context, l *Limiter) context.Context {
	return context.WithValue(ctx, contextKey{}, l)
}

// FromContext returns the limiter of a handler's context, or nil for a context that has none. The calls of a nil limiter fail.
func FromContext(ctx context.Context) *Limiter {
	l, _ := ctx.Value(contextKey{}).(*Limiter)
	return l
}
