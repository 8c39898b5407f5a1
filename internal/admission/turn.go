package admission

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Two kinds of job could be overtaken for ever: a heavy one, by workers that do not see it, and one under several quotas,
// which others keep full by turns. Once that has happened, the job gets a turn: all others must leave room for it.

const (
	// A turn is renewed each rulesMaxAge, and lapses after turnLength if its worker or its job has gone.
	turnLength = 3 * rulesMaxAge
	// missesLifetime outlasts the time in which a backlog of a million is read again.
	missesLifetime = 10 * time.Minute
)

// room is what a turn keeps in a key.
type room struct {
	units int64
	// in is how long the job must wait for its other keys anyway. Any shorter window can be used meanwhile.
	in time.Duration
}

// turns are those of this worker's jobs under several quotas. Jobs with the same keys share a name, and the first of them uses the turn.
type turns struct {
	byName map[string]*turn
	// misses are kept until such a job starts.
	misses   map[string]misses
	prunedAt time.Time
	// used are the keys whose turns are to be given up.
	used []rows.Bucket
}

type turn struct {
	name    string
	charges []rows.Charge
	// rooms are what it keeps in each key, as of askedAt.
	rooms              map[*tally]room
	askedAt, renewedAt time.Time
}

// misses has a bit for each of a job's keys whose room it could not use, since another had none.
type misses struct {
	keys    uint64
	askedAt time.Time
}

// heavyWait is that of a heavy job for one key. It gets a turn when others have used a whole window.
type heavyWait struct {
	// dueAt is the total of admitted units at which that is so, or zero while no heavy job has waited.
	dueAt     int64
	renewedAt time.Time
}

func turnName(charges []rows.Charge) string {
	var name strings.Builder
	for _, charge := range charges {
		name.WriteString(string(charge.Bucket))
		name.WriteByte(0xff) // which no key has, since they are UTF-8
	}
	return name.String()
}

// of returns the turn of a job, or nil.
func (ts *turns) of(charges []rows.Charge) *turn {
	if len(ts.byName) == 0 || len(charges) < 2 {
		return nil
	}
	return ts.byName[turnName(charges)]
}

func (t *turn) isOn() bool {
	return t != nil && time.Since(t.askedAt) < turnLength
}

// keptBy returns the room that a job without a turn must leave in the key, if that worker is to run it.
func (t *tally) keptBy(worker int64) (kept room) {
	if t.turn.isOn() {
		kept = t.turn.rooms[t]
		kept.in -= time.Since(t.turn.askedAt)
	} else if t.TurnOf != 0 && t.TurnOf != worker {
		kept = room{units: t.TurnUnits, in: t.TurnIn - time.Since(t.readAt)}
	}
	return kept
}

// leavesRoom reports whether a job that fits the key would not delay the one that has the turn.
func (t *tally) leavesRoom(charge rows.Charge, kept room, exact bool) bool {
	if kept == (room{}) {
		return true
	}
	for _, w := range charge.Quota.Windows {
		if w.Length > kept.in && t.knownExcess(w, charge.Units+kept.units, exact) > 0 {
			return false
		}
	}
	return kept.in > 0 || t.Jobs+t.reservedJobs+1 != charge.Quota.Concurrent
}

// awaitTurn takes a job under several quotas that has to wait, with its turn if it has one. isFirst reports that it is behind no other.
// It gets a turn when each of its keys has had room, though never all at once.
func (a *Admission) awaitTurn(own *turn, charges []rows.Charge, waits []Wait, isFirst bool) {
	if own == nil && isFirst {
		own = a.noteMisses(charges, waits)
	}
	if own == nil {
		return
	}
	if own.askedAt = time.Now(); isFirst {
		own.charges = charges
	}
	clear(own.rooms)
	for _, charge := range own.charges {
		t, kept := a.tallies.of(charge.Bucket), room{units: charge.Units}
		for _, wait := range waits {
			if wait.Need.Charge.Bucket != charge.Bucket {
				kept.in = max(kept.in, wait.For)
			}
		}
		t.turn, own.rooms[t] = own, kept
	}
	// The turn lasts only while its job is asked about.
	for i := range waits {
		waits[i].Need.Turn, waits[i].AtLeast = own.name, 0
	}
}

// noteMisses returns a new turn if one is due. A key has one turn at a time, which goes to the job that can use it first.
func (a *Admission) noteMisses(charges []rows.Charge, waits []Wait) *turn {
	name := turnName(charges)
	missed := misses{keys: a.turns.misses[name].keys, askedAt: time.Now()}
	next := -1
	for i, charge := range charges {
		wait := slices.IndexFunc(waits, func(w Wait) bool { return w.Need.Charge.Bucket == charge.Bucket })
		if wait < 0 {
			missed.keys |= 1 << i
		} else if next < 0 && missed.keys&(1<<i) == 0 {
			next = wait
		}
	}
	if a.turns.misses[name] = missed; next >= 0 {
		// A job is looked at again when its first wait is over, so that must be for a key whose room it has yet to see.
		waits[0], waits[next] = waits[next], waits[0]
		return nil
	}
	var longest time.Duration
	for _, wait := range waits {
		longest = max(longest, wait.For)
	}
	for _, charge := range charges {
		if t := a.tallies.of(charge.Bucket); t.turn.isOn() && t.keptBy(a.id).in <= longest {
			return nil
		}
	}
	for _, charge := range charges {
		a.turns.drop(a.tallies.of(charge.Bucket).turn)
	}
	a.turns.byName[name] = &turn{name: name, charges: charges, rooms: map[*tally]room{}}
	return a.turns.byName[name]
}

// drop takes any turn, or nil.
func (ts *turns) drop(t *turn) {
	if t != nil && ts.byName[t.name] == t {
		delete(ts.byName, t.name)
		t.askedAt = time.Time{}
	}
}

// endTurn takes the charges of a job that has started.
func (a *Admission) endTurn(charges []rows.Charge) {
	if a.turns.drop(a.turns.of(charges)); len(charges) > 1 && len(a.turns.misses) > 0 {
		delete(a.turns.misses, turnName(charges))
	}
	for _, charge := range charges {
		t := a.tallies.of(charge.Bucket)
		if t.heavy = (heavyWait{}); t.TurnOf == a.id && !t.turn.isOn() {
			a.turns.used = append(a.turns.used, charge.Bucket)
		}
	}
}

// keepTurns tells the fleet of the turns of the jobs that had to wait in the last round.
func (a *Admission) keepTurns(ctx context.Context) error {
	due := map[room][]rows.Bucket{}
	for t, charge := range a.tallies.wanted {
		if charge.Units > 1 && !t.turn.isOn() && t.heavy.isDue(t.Spent+t.Units, charge.Quota) {
			kept := room{units: charge.Units}
			due[kept] = append(due[kept], charge.Bucket)
		}
	}
	for _, turn := range a.turns.byName {
		if !turn.isOn() {
			a.turns.drop(turn)
		} else if time.Since(turn.renewedAt) >= rulesMaxAge {
			turn.renewedAt = time.Now()
			for _, charge := range turn.charges {
				kept := a.tallies.of(charge.Bucket).keptBy(a.id)
				due[kept] = append(due[kept], charge.Bucket)
			}
		}
	}
	if time.Since(a.turns.prunedAt) > missesLifetime {
		maps.DeleteFunc(a.turns.misses, func(_ string, m misses) bool { return m.askedAt.Before(a.turns.prunedAt) })
		a.turns.prunedAt = time.Now()
	}

	err := takeTurns(ctx, a.db, a.id, a.turns.used, room{}, 0)
	a.turns.used = nil
	for kept, buckets := range due {
		if err == nil {
			err = takeTurns(ctx, a.db, a.id, buckets, kept, turnLength)
		}
	}
	if database.IsConflict(err) {
		return nil // they are renewed, or lapse, in a moment
	}
	return err
}

// isDue takes the key's total of admitted units, and reports whether the turn is to be taken or renewed now.
func (h *heavyWait) isDue(admitted int64, quota *rows.Quota) bool {
	if h.dueAt == 0 {
		h.dueAt = math.MaxInt64
		for _, w := range quota.Windows {
			h.dueAt = min(h.dueAt, admitted+w.Max)
		}
	}
	if admitted < h.dueAt || time.Since(h.renewedAt) < rulesMaxAge {
		return false
	}
	h.renewedAt = time.Now()
	return true
}

// turnOf is the worker that has a turn in a bucket, or zero.
const turnOf = `IF(turn_until > UTC_TIMESTAMP(6), turn_of, 0)`

// takeTurns gives a worker, for that long from now, those of the buckets in which no other has a turn that comes sooner.
func takeTurns(ctx context.Context, db *database.DB, worker int64, buckets []rows.Bucket, kept room, length time.Duration) error {
	const fromNow = `UTC_TIMESTAMP(6) + INTERVAL ? MICROSECOND`
	in := max(kept.in, 0).Microseconds()
	for chunk := range slices.Chunk(buckets, database.LongestList) {
		_, err := db.Pool().ExecContext(ctx, `UPDATE `+db.Table("worker_quota_keys")+` FORCE INDEX (PRIMARY)
			SET turn_of = ?, turn_until = `+fromNow+`, turn_units = ?, turn_from = `+fromNow+`
			WHERE meter IN `+bucketList(chunk)+` AND (`+turnOf+` IN (0, ?) OR (? AND turn_from > `+fromNow+`))`,
			worker, length.Microseconds(), kept.units, in, worker, length > 0, in)
		if err != nil {
			return database.Wrap(err, "keep the turns of overtaken jobs")
		}
	}
	return nil
}
