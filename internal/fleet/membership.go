package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/engine"
)

// Membership is this worker's place in one site's fleet, which all the site's sources share.
// Each calls Beat and then Advertise as it starts, and again at every heartbeat. Whoever made it calls Leave.
type Membership struct {
	Worker
	db *database.DB
	// beating is held while a beat is under way.
	beating *semaphore.Weighted
	stays   atomic.Bool

	advertising sync.Mutex
	abilities   Abilities
	// advertised is the JSON that worker_state is known to hold, or nil.
	advertised atomic.Pointer[string]

	mu sync.Mutex
	// since is the first of the beats that have all arrived and been kept, and last the latest.
	since, last time.Time
	// silentUntil is the end of the latest silence that could have been taken for death.
	silentUntil time.Time
	// arrived is the result of the last beat.
	arrived bool
}

// NewMembership writes nothing until the first beat.
func NewMembership(db *database.DB, worker Worker, abilities Abilities) *Membership {
	return &Membership{Worker: worker, db: db.Reserved(), abilities: abilities, beating: semaphore.NewWeighted(1)}
}

// Beat reports the worker alive, unless another source has just done so.
func (m *Membership) Beat(ctx context.Context) error {
	if err := m.beating.Acquire(ctx, 1); err != nil {
		return database.Wrap(err, "report this worker alive")
	}
	defer m.beating.Release(1)
	if m.arrived && time.Since(m.last) < engine.HeartbeatInterval/2 {
		return nil
	}
	sentAt := time.Now()
	unbroken, err := Beat(ctx, m.db, m.Worker)

	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.last) > Grace/2 {
		m.silentUntil, unbroken = time.Now(), false
	}
	if !unbroken {
		m.since = time.Time{}
		m.advertised.Store(nil) // the others forget the abilities of a worker that they have dismissed
	}
	if m.arrived = err == nil; m.arrived {
		m.since, m.last = cmp.Or(m.since, time.Now()), sentAt
	}
	return err
}

// ReachesDatabase is the result of the last beat.
func (m *Membership) ReachesDatabase() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.arrived
}

// MayClaim reports whether the others are sure to take this worker for alive for a while yet.
func (m *Membership) MayClaim() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.last) < Grace/2
}

// Covers reports whether nobody can have taken this worker for dead since a claim was made.
func (m *Membership) Covers(claimedAt time.Time) bool {
	if time.Since(claimedAt) <= Grace/2 {
		return true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.silentUntil.Before(claimedAt) && time.Since(m.last) < Grace/2
}

// MayJudge reports whether the others have had a whole grace period in which they could have reported, as we did.
// Without this, the first worker back after an outage or a restore would take all the others for dead.
func (m *Membership) MayJudge() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.since.IsZero() && time.Since(m.last) <= 2*engine.HeartbeatInterval && m.last.Sub(m.since) >= Grace
}

// Advertise applies a change, if any, to what the worker can run. It writes that only if the fleet may not know it.
func (m *Membership) Advertise(ctx context.Context, change func(*Abilities)) error {
	m.advertising.Lock()
	defer m.advertising.Unlock()
	if change != nil {
		change(&m.abilities)
	}
	encoded, _ := json.Marshal(m.abilities) // strings always encode
	now := string(encoded)
	if before := m.advertised.Swap(&now); before != nil && *before == now {
		return nil
	}
	err := storeAbilities(ctx, m.db, m.ID, now)
	if err != nil {
		m.advertised.Store(nil)
	}
	return err
}

// Stay is for a source that stops with results unwritten. Leave then does nothing, and the worker will be found dead.
func (m *Membership) Stay() {
	m.stays.Store(true)
}

// Leave is for when all the sources have closed. If it fails, the worker will be found dead, with nothing to recover.
func (m *Membership) Leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	m.mu.Lock()
	hasJoined := !m.last.IsZero()
	m.mu.Unlock()
	if hasJoined && !m.stays.Load() {
		_ = Leave(ctx, m.db, m.ID)
	}
}
