package admin

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
)

// lateAfter is the wait from which due work is a backlog. A network's idle site needs seconds to be noticed and booted.
const lateAfter = time.Minute

// mostHealthQueues is how many of a site's queues count towards its Health.
const mostHealthQueues = 100

// Health sums up a site's queues and hooks, by the figures that its overview has for each.
type Health struct {
	// Due counts jobs, events and actions. IsCut reports that a count has stopped early.
	Due, Buried int64
	IsCut       bool
	OldestWait  time.Duration
	// FailedRuns are those of the last day, and IsFailing reports a hook whose last run is among them.
	FailedRuns int64
	IsFailing  bool
	// Paused are queues, and the patterns of hooks.
	Paused []string
}

// IsLate reports a backlog.
func (h Health) IsLate() bool {
	return h.OldestWait >= lateAfter
}

// ReadHealth looks at the jobs if the site has any, and at the hooks of the given kinds.
func ReadHealth(ctx context.Context, db *database.DB, hasJobs bool, kinds []history.Kind) (h Health, err error) {
	if hasJobs {
		err = h.addQueues(ctx, db)
	}
	if err == nil && len(kinds) > 0 {
		err = h.addHooks(ctx, db, kinds)
	}
	return h, err
}

func (h *Health) addQueues(ctx context.Context, db *database.DB) error {
	names, err := QueueNames(ctx, db, nil, mostHealthQueues+1)
	if err != nil {
		return err
	}
	queues, err := MeasureQueues(ctx, db, names[:min(len(names), mostHealthQueues)], MostCounted)
	h.IsCut = len(names) > mostHealthQueues
	for _, q := range queues {
		h.Due, h.Buried, h.OldestWait = h.Due+q.Due, h.Buried+q.Buried, max(h.OldestWait, q.OldestDue)
		if h.IsCut = h.IsCut || max(q.Due, q.Buried) == MostCounted; q.Paused {
			h.Paused = append(h.Paused, q.Queue)
		}
	}
	return err
}

func (h *Health) addHooks(ctx context.Context, db *database.DB, kinds []history.Kind) error {
	hooks, err := ReadHooks(ctx, db)
	if err != nil {
		return err
	}
	for _, hook := range hooks.All {
		if !slices.Contains(kinds, hook.Kind) {
			continue
		}
		h.Due, h.FailedRuns = h.Due+hook.Due, h.FailedRuns+hook.Failures
		h.IsCut, h.IsFailing = h.IsCut || hook.MoreDue, h.IsFailing || hook.IsFailing()
		if wait, isKnown := hook.Wait(hooks.Now); isKnown {
			h.OldestWait = max(h.OldestWait, wait)
		}
		if pattern := hook.PausedBy(); pattern != "" && !slices.Contains(h.Paused, pattern) {
			h.Paused = append(h.Paused, pattern)
		}
	}
	return nil
}
