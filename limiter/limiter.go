// Package limiter enforces rate limits, quotas, concurrency groups and cost budgets across a fleet of workers.
//
// Programs use [Limiter], which matches the three calls of the plugin's rate limiter.
package limiter

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// Limiter sets and reads rate limits. Its answers cover all workers on the database. It is safe for concurrent use.
type Limiter struct {
	store *wpdb.Store

	mu      sync.Mutex
	inquiry *Admission
}

// New returns a limiter for the site of db. It creates or migrates the worker's own tables.
func New(ctx context.Context, db *wpdb.DB) (*Limiter, error) {
	store, err := wpdb.NewStore(ctx, db, rows.Scope{})
	if err != nil {
		return nil, err
	}
	return Over(store), nil
}

// Over returns the limiter of a store that is open. It is of no use outside this module.
func Over(store *wpdb.Store) *Limiter {
	return &Limiter{store: store, inquiry: newInquiry(store)}
}

type contextKey struct{}

// NewContext returns a context that carries l.
func NewContext(ctx context.Context, l *Limiter) context.Context {
	return context.WithValue(ctx, contextKey{}, l)
}

// FromContext returns the limiter of a handler's context, or nil for a context that has none.
func FromContext(ctx context.Context) *Limiter {
	l, _ := ctx.Value(contextKey{}).(*Limiter)
	return l
}

// Register limits a handler, Go or PHP, to runs in any window. It counts as a limit given at dispatch:
// it holds for every job claimed from now on, until it is replaced or `limit unset` removes it.
func (l *Limiter) Register(ctx context.Context, handler string, runs int, window time.Duration) error {
	return l.Set(ctx, rows.Rule{Handler: handler, Source: rows.FromDispatch, Limit: policy.NewLimit(int64(runs), window)})
}

// IsLimited reports whether all the places of a handler's limit are taken. A job that is running holds one.
func (l *Limiter) IsLimited(ctx context.Context, handler string) (bool, error) {
	usage, err := l.Usage(ctx, rows.UsageQuery{Handler: handler})
	return usage.Full, err
}

// TimeUntilAvailable returns how long it is until a handler's limit has a free place: zero if it has one, or no limit.
// It assumes that the running jobs succeed at once.
func (l *Limiter) TimeUntilAvailable(ctx context.Context, handler string) (time.Duration, error) {
	usage, err := l.Usage(ctx, rows.UsageQuery{Handler: handler})
	return usage.Wait, err
}

// Set stores a rule in place of its source's rule for any spelling of the name, or removes that if the rule has no limit.
// It is of no use outside this module.
func (l *Limiter) Set(ctx context.Context, rule rows.Rule) error {
	if strings.TrimSpace(rule.Handler) == "" {
		return errors.New("the handler name is empty")
	}
	if err := rule.Limit.Check(rule.Handler); err != nil {
		return err
	}
	stored, err := l.store.Rules(ctx)
	if err == nil {
		err = l.store.SaveRule(ctx, rule)
	}
	for _, other := range stored {
		if err == nil && other.Source == rule.Source && other.Handler != rule.Handler && rows.Fold(other.Handler) == rows.Fold(rule.Handler) {
			err = l.store.SaveRule(ctx, rows.Rule{Handler: other.Handler, Source: other.Source})
		}
	}
	return err
}
