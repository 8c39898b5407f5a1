package admission

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// Admission keeps the limits and the counts by which jobs are admitted. A worker's round calls BeginRound,
// then Decide and Reserve for the jobs that it finds, then Verify, Decide and Reserve under their locks,
// and Start for those that it has claimed. It is not for concurrent use.
type Admission struct {
	db       *database.DB
	rules    []rule
	limits   *rulebook
	log      *slog.Logger
	meters   map[any]*meter
	quotas   quotabook
	tallies  tallies
	reported timing.Throttle
	// hooks is nil for jobs.
	hooks *hookbook

	// id names this worker in the turns that it takes.
	id    int64
	turns turns

	budgets       Budgets
	ownBudgets    bool
	budgetsReadAt time.Time

	// After finding the fleet's lock taken, one round steps over all jobs that need it, to reach those behind them.
	lockWasBusy, yielding bool
	// isGivingWay is for ProbeIsNear.
	isGivingWay bool
}

// New has read nothing yet. The log gets the lasting problems that keep jobs waiting.
func New(db *database.DB, log *slog.Logger) *Admission {
	return &Admission{
		db: db, rules: jobRules, limits: newRulebook(db), log: log, meters: map[any]*meter{},
		quotas:  quotabook{db: db, declared: map[string][]policy.Quota{}},
		tallies: tallies{byBucket: map[rows.Bucket]*tally{}, wanted: map[*tally]rows.Charge{}},
		turns:   turns{byName: map[string]*turn{}, misses: map[string]misses{}},
		id:      database.RandomID(),
	}
}

// BeginRound forgets the reservations of the last round, and reads again the meters that jobs are waiting for.
func (a *Admission) BeginRound(ctx context.Context) error {
	if err := a.refreshRules(ctx); err != nil {
		return err
	}
	if err := a.quotas.refresh(ctx); err != nil {
		return err
	}
	a.noteTallies(a.keepTurns(ctx))
	a.noteTallies(a.tallies.beginRound(ctx, a.db))
	a.yielding, a.lockWasBusy, a.isGivingWay = a.lockWasBusy, false, false
	maps.DeleteFunc(a.meters, func(_ any, m *meter) bool { return !m.worthKeeping() })
	for _, m := range a.meters {
		if m.worthReading() {
			if all, ok := m.counter.(bulk); ok {
				all.readAll(ctx, a)
			} else {
				a.noteRead(m, m.read(ctx, a.db))
			}
		}
		m.reserved, m.wanted = Load{}, false
	}
	return nil
}

func (a *Admission) refreshRules(ctx context.Context) error {
	if a.hooks != nil && time.Since(a.hooks.readAt) < rulesMaxAge {
		return nil
	} else if a.hooks != nil {
		return a.hooks.read(ctx, a.db)
	}
	if err := a.limits.refresh(ctx); err != nil {
		return err
	}
	return a.refreshBudgets(ctx)
}

func (a *Admission) noteRead(m *meter, err error) {
	m.readAt, m.outdated, m.failed = time.Now(), false, err != nil
	if err != nil {
		a.report("jobs wait because their limit cannot be checked", err.Error())
	}
}

func (a *Admission) noteTallies(err error) {
	if err != nil {
		a.report("jobs wait because their quota cannot be checked", err.Error())
	}
}

// Invalidate has the next round read every meter, however lately it was read.
func (a *Admission) Invalidate() {
	for _, m := range a.meters {
		m.outdated = true
	}
	// A key that no round would read again is forgotten.
	maps.DeleteFunc(a.tallies.byBucket, func(_ rows.Bucket, t *tally) bool {
		_, t.outdated = a.tallies.wanted[t]
		return !t.outdated && !t.turn.isOn()
	})
	a.quotas.readAt = time.Time{}
}

// Contended reports that counted jobs are being stepped over because another worker has the fleet's lock.
func (a *Admission) Contended() bool {
	return a.yielding || a.lockWasBusy
}

// Reserve counts a job against its meters for the rest of the round.
func (a *Admission) Reserve(d Decision) {
	for _, m := range d.meters {
		m.reserved.Jobs++
		m.reserved.Cost += d.cost
	}
	for _, charge := range d.charges {
		t := a.tallies.of(charge.Bucket)
		t.reservedJobs, t.reservedUnits = t.reservedJobs+1, t.reservedUnits+charge.Units
	}
}

// Verify makes Decide exact for the given needs and charges until the claim ends: it reads the limits, adds those that the jobs'
// payloads carry, takes the fleet's lock and reads the meters. If it cannot have the lock or a count, Decide has
// those jobs wait. It drops all reservations.
//
// The claim must have locked its jobs, so that any limit which was stored before its job is found.
func (a *Admission) Verify(ctx context.Context, claim *database.Tx, needs []rows.Need, carried map[string]rows.Rule, charges ...rows.Charge) error {
	readRules := a.limits.read
	if a.hooks != nil {
		readRules = a.hooks.read
	}
	if err := readRules(ctx, claim); err != nil {
		return err
	}
	if err := a.quotas.read(ctx, claim); err != nil {
		return err
	}
	for _, rule := range carried {
		if err := a.Carry(ctx, rule.Handler, rows.FromPayload, rule.Limit); err != nil {
			return err
		}
	}
	for _, m := range a.meters {
		m.reserved = Load{}
	}
	meters := map[*meter]bool{}
	for _, need := range needs {
		for _, m := range a.Decide(need).meters {
			meters[m] = true
		}
		charges = append(charges, a.probeCharge(need.Handler)...)
	}
	if len(meters)+len(charges) == 0 || a.yielding {
		return nil
	}
	locked, err := a.tryLocks(ctx, claim, len(charges) > 0)
	a.lockWasBusy = !locked && err == nil
	for m := range meters {
		if locked {
			err = m.read(ctx, claim)
		}
		if database.IsConflict(err) {
			return err // the claim is undone, and no count is at fault
		} else if locked || err != nil {
			a.noteRead(m, err)
		}
	}
	if locked {
		err = a.tallies.read(ctx, claim, charges, claimSteps)
	}
	if database.IsConflict(err) {
		return err
	} else if err != nil && len(charges) > 0 {
		a.tallies.fail(charges)
		a.noteTallies(err)
	}
	return nil
}

func (a *Admission) tryLocks(ctx context.Context, claim *database.Tx, hasCharges bool) (bool, error) {
	if a.hooks != nil {
		if locked, err := claim.TryLock(ctx, a.hooks.lock); !locked || !hasCharges {
			return locked, err
		}
	}
	return TryGate(ctx, claim)
}

// Start counts a job whose claim has been committed.
func (a *Admission) Start(id int64, d Decision) {
	for _, m := range d.meters {
		m.ours++
		m.add(id, d.cost)
	}
	for _, charge := range d.charges {
		t := a.tallies.of(charge.Bucket)
		t.Jobs, t.Units = t.Jobs+1, t.Units+charge.Units
	}
	a.endTurn(d.charges)
}

// SetWorker gives the id by which the claims name this worker.
func (a *Admission) SetWorker(id int64) {
	a.id = id
}

// Return notes that a job's handler is on record as having returned, which frees its places in a group and in budgets.
func (a *Admission) Return(d Decision) {
	for _, m := range d.meters {
		m.outdated = m.outdated || !m.outlastsJobs()
	}
}

// End notes that a job's result has been written.
func (a *Admission) End(d Decision) {
	for _, m := range d.meters {
		m.ours--
		m.outdated = true
	}
	for _, charge := range d.charges {
		a.tallies.of(charge.Bucket).outdated = true
	}
}

// NextChance returns how long it is until a job that had to wait in this round may find room, or else longest.
func (a *Admission) NextChance(longest time.Duration) time.Duration {
	for _, m := range a.meters {
		if !m.wanted {
			continue
		}
		longest = min(longest, m.trustedFor())
		if counter, expires := m.counter.(expiring); expires && !m.failed {
			_, freesIn := counter.expiry()
			longest = min(longest, freesIn)
		}
	}
	for t := range a.tallies.wanted {
		if longest = min(longest, t.trustedFor()); t.full != nil && t.full.For > 0 {
			longest = min(longest, t.full.For)
		}
	}
	return max(longest, 0)
}

// report logs a lasting problem when it is first seen, and again every ten minutes.
func (a *Admission) report(problem, cause string) {
	if a.reported.Allows(cause, 10*time.Minute) {
		a.log.Error(problem, "cause", cause)
	}
}

// TryGate takes the lock under which limited jobs are counted and admitted, for the rest of the claim.
// It does not wait for another worker to leave, so jobs that need no admission are never held up.
//
// The whole fleet shares one row. That leaves no order of locks to get wrong and no table to grow,
// and each passage admits a batch.
func TryGate(ctx context.Context, tx *database.Tx) (bool, error) {
	return tx.TryLock(ctx, "gate")
}

// Prune removes the counts and rules that have served their purpose. The exact time of a run is dropped
// after five minutes, when rounding to a second costs its limit no more than a third of a percent.
func Prune(ctx context.Context, db *database.DB) error {
	return cmp.Or(
		PruneQuotas(ctx, db),
		db.Prune(ctx, "worker_finishes", "job_id", `logged_at < NOW() - INTERVAL 5 MINUTE`),
		db.Prune(ctx, "worker_limits", "handler, source", `expires_at < UTC_TIMESTAMP()`))
}

// PruneQuotas is the part of Prune that a site without Queuety needs too.
func PruneQuotas(ctx context.Context, db *database.DB) error {
	return cmp.Or(
		SpendAbandoned(ctx, db, 0, nil),
		db.Prune(ctx, "worker_quota_spends", "expires_at", `expires_at < UTC_TIMESTAMP()`),
		db.Prune(ctx, "worker_quota_keys", "meter", fmt.Sprintf(
			`(%s > UTC_TIMESTAMP() OR held_until > UTC_TIMESTAMP() - INTERVAL %.0f SECOND) IS NOT TRUE`, keyExpiry, longestBackoff.Seconds())))
}
