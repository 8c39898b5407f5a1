package hooks

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
)

// recorder gathers what is to be written, so that one transaction serves many runs, and no claim ends before its runs are on record.
type recorder struct {
	db      *database.DB
	writing sync.Mutex

	mu      sync.Mutex
	runs    []history.Run
	charges []admission.Charged
	claims  []*Claim
	// untrimmed are the hooks that have run since the history was last trimmed.
	untrimmed map[string]bool
}

func (r *recorder) addRun(runs ...history.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.runs = append(r.runs, runs...); r.untrimmed == nil {
		r.untrimmed = map[string]bool{}
	}
	r.untrimmed[runs[0].Hook] = true
}

func (r *recorder) addCharges(charged admission.Charged) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.charges = append(r.charges, charged)
}

func (r *recorder) addClaim(c *Claim) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.claims = append(r.claims, c)
}

// write keeps all for the next call if it fails.
func (r *recorder) write(ctx context.Context) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	runs, charges, claims := r.runs, r.charges, r.claims
	r.mu.Unlock()
	if len(runs)+len(charges)+len(claims) == 0 {
		return nil
	}
	err := r.db.Transact(ctx, func(tx *database.Tx) error {
		if err := history.Write(ctx, tx, latest(runs)); err != nil {
			return err
		}
		if err := admission.EndCharges(ctx, tx, charges); err != nil {
			return err
		}
		return endClaims(ctx, tx, claims)
	})
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.runs, r.charges, r.claims = r.runs[len(runs):], r.charges[len(charges):], r.claims[len(claims):]
	}
	return err
}

// latest has each run once, in the place of its first state and as its last.
func latest(states []history.Run) (runs []history.Run) {
	places := map[int64]int{}
	for _, run := range states {
		if i, isThere := places[run.Token]; isThere {
			runs[i] = run
		} else {
			places[run.Token], runs = len(runs), append(runs, run)
		}
	}
	return runs
}

func (r *recorder) trim(ctx context.Context) error {
	r.mu.Lock()
	hooks := slices.Collect(maps.Keys(r.untrimmed))
	r.untrimmed = nil
	r.mu.Unlock()
	return history.Trim(ctx, r.db, hooks)
}
