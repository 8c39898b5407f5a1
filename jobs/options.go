package jobs

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// Option is a setting of a handler. A payload's __queuety_runtime overrules it.
type Option func(h *handler) error

// RateLimit allows at most runs successful runs to start in any window, across all workers.
// The jobs beyond that stay pending and spend no attempt.
func RateLimit(runs int, window time.Duration) Option {
	return func(h *handler) error {
		h.Settings.RateLimit = policy.NewLimit(int64(runs), window)
		return h.Settings.RateLimit.Check(h.Name)
	}
}

// Quota puts the handler under a quota, which counts every attempt as an outside API does. The declaration has
// the words of the command `quota set`, and handlers that use one name share its counts:
//
//	jobs.Quota("mailchimp 40/10s 10000/1d --per=account --units=recipients --concurrent=10")
//
// Give the option once for each quota. An operator's quota of the same name takes its place.
func Quota(declaration string) Option {
	return func(h *handler) (err error) {
		h.Quotas, err = policy.AddQuota(h.Quotas, declaration)
		return err
	}
}

// IgnoreOutages is for a handler whose jobs call many unrelated hosts. A 502, 503, 504 or failure to connect that
// [Transport] hears is then an ordinary failure, and no run of failures holds the handler.
func IgnoreOutages() Option {
	return func(h *handler) error {
		h.IgnoresOutages = true
		return nil
	}
}

// MaxAttempts buries a job when its nth attempt fails. The default is the max_attempts of the job's row.
func MaxAttempts(n int) Option {
	return func(h *handler) error {
		if n < 1 || n > mostAttempts {
			return fmt.Errorf("MaxAttempts is %d, but must be from 1 to %d", n, mostAttempts)
		}
		h.Settings.MaxAttempts = n
		h.Defaults.MaxAttempts = n
		return nil
	}
}

// Backoff gives the delay after each failed attempt; the last one repeats. Delays are rounded up to
// whole seconds. The default is the site's QUEUETY_RETRY_BACKOFF.
func Backoff(delays ...time.Duration) Option {
	return func(h *handler) error {
		if len(delays) == 0 || slices.Min(delays) < 0 {
			return errors.New("the Backoff option needs at least one delay, and none may be negative")
		}
		h.Settings.Backoff = policy.Backoff{Delays: slices.Clone(delays)}
		return nil
	}
}

// Timeout ends the handler's context after d. The default is the site's QUEUETY_MAX_EXECUTION_TIME.
func Timeout(d time.Duration) Option {
	return func(h *handler) error {
		if d <= 0 {
			return fmt.Errorf("the Timeout is %s, but must be above zero", d)
		}
		h.Settings.Timeout = d
		return nil
	}
}

// Group starts a job only while fewer than limit jobs of the named concurrency group are running, in any worker.
// It applies to the jobs that were dispatched without a group.
func Group(name string, limit int) Option {
	return func(h *handler) error {
		h.Defaults.Group, h.Defaults.GroupLimit = name, limit
		return checkGroup(name, limit)
	}
}

// Cost is what a running job takes from the site's cost budgets. It applies to the jobs that were
// dispatched with the default cost of 1.
func Cost(units int) Option {
	return func(h *handler) error {
		h.Defaults.Cost = units
		return checkRange("cost", int64(units), 1, math.MaxUint32)
	}
}

// Middleware surrounds an attempt. It calls next to run the handler, and its own error is the attempt's.
type Middleware func(ctx context.Context, job *Job, next func(context.Context) error) error

// Use surrounds the handler with middleware, the first outermost.
func Use(middleware ...Middleware) Option {
	return func(h *handler) error {
		if slices.ContainsFunc(middleware, func(m Middleware) bool { return m == nil }) {
			return errors.New("a middleware is nil")
		}
		h.middleware = append(h.middleware, middleware...)
		return nil
	}
}
