package queue

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// Vitals are a source's state.
type Vitals struct {
	// ReachesDatabase is the result of the last heartbeat.
	ReachesDatabase bool
	// Stalled reports that claiming or recording has made no progress for half a minute.
	Stalled bool
	// Errors counts the faults of the worker's own work, logged or not.
	Errors int64
}

// Vitals may be called from any goroutine.
func (s *Source) Vitals() Vitals {
	return Vitals{ReachesDatabase: s.Fleet.ReachesDatabase(), Stalled: s.health.stalled() != nil, Errors: s.health.errors.Load()}
}

// health follows the source's own work, and logs the problems that it meets over and over without flooding the log.
type health struct {
	claims, writes, beats progress

	log    *slog.Logger
	logged timing.Throttle
	errors atomic.Int64
}

// stalled returns why some of the work has made no progress for too long, or nil.
func (h *health) stalled() error {
	for _, p := range []*progress{&h.writes, &h.claims, &h.beats} {
		if p.overdue() {
			return p.cause()
		}
	}
	return nil
}

func (h *health) report(problem string, cause error) {
	h.errors.Add(1)
	if h.logged.Allows(problem, patience) {
		h.log.Error(problem, "error", cause)
	}
}

const databaseTrouble = "the database keeps failing; finished jobs are kept until it is back"

// noteDatabase is silent about the first few tries, since a dropped connection is routine, and about conflicts, which are on Galera.
func (h *health) noteDatabase(err error, nextWait time.Duration) {
	if nextWait > 200*time.Millisecond && !database.IsConflict(err) {
		h.report(databaseTrouble, err)
	}
}

// retry repeats a database operation until it succeeds, fails with backoff.Permanent, or ctx ends.
func (h *health) retry(ctx context.Context, operation func(context.Context) error) error {
	_, err := backoff.Retry(ctx,
		func() (struct{}, error) {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			return struct{}{}, operation(ctx)
		},
		backoff.WithBackOff(databaseBackoff()), backoff.WithMaxElapsedTime(0), backoff.WithNotify(h.noteDatabase))
	return err
}

func databaseBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: 10 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: longestBackoff,
	}
}

// progress is since when one kind of work has been tried, over and over, without success.
type progress struct {
	mu    sync.Mutex
	since time.Time
	// failedAt is zero while a try is under way.
	failedAt time.Time
	err      error
}

var errNoAnswer = errors.New("it does not answer")

func (p *progress) try(work func() error) error {
	p.mu.Lock()
	if !p.isTrying() {
		p.since, p.err = time.Now(), nil
	}
	p.failedAt = time.Time{}
	p.mu.Unlock()

	err := work()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.failedAt = time.Now()
	if err == nil {
		p.since = time.Time{}
	} else if !errors.Is(err, context.DeadlineExceeded) {
		p.err = err // the last that says more than that time was up
	}
	return err
}

// isTrying is false for work that failed and has since not been needed, such as claiming while all slots are busy.
func (p *progress) isTrying() bool {
	return !p.since.IsZero() && (p.failedAt.IsZero() || time.Since(p.failedAt) < 2*longestBackoff)
}

func (p *progress) overdue() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isTrying() && time.Since(p.since) >= patience
}

func (p *progress) cause() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.err, errNoAnswer)
}
