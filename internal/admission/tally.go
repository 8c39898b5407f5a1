package admission

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// A claim looks ahead by claimSteps of a full key's total, and an inquiry by inquirySteps, to tell when a heavy job will fit.
const (
	claimSteps   = 16
	inquirySteps = 10_000
)

// restPerKey spreads the reading of keys that are sure to stay full, which only a change to our own tables could free early.
const restPerKey = quietInterval / 1000

// newKeys is how many may be added before those that no job has asked for since the last time are dropped.
const newKeys = 10_000

// tallies are the counters of quotas. There is one for each key, so unlike meters
// they are read in bulk, and a round touches only those that its jobs ask for.
type tallies struct {
	byBucket map[rows.Bucket]*tally
	// pass numbers the series of decisions: each round has one as it finds its jobs, and one under the fleet's lock.
	pass int
	// exact is set from a read until the next round. Before it, what has not been looked up is taken for free.
	exact bool
	// readsAhead is set while taking keys for free has proved wrong. They are then read as their jobs are found.
	readsAhead bool
	// wanted has the first charge of each key that had to wait in this round.
	wanted map[*tally]rows.Charge
	// kept is how many were left at prunedAt.
	kept     int
	prunedAt time.Time
}

// tally is what is known of one key.
type tally struct {
	Tally
	windows         map[time.Duration]*expiry
	readAt, askedAt time.Time
	// outdated and failed are as for a meter.
	outdated, failed bool
	offer            offer
	// awaitedUntil is when the jobs that wait for it will ask again at the latest.
	awaitedUntil time.Time
	// restsFor is how long after readAt it need not be read, among many full keys.
	restsFor time.Duration
	// turn is the last that a job of this worker has had in the key.
	turn  *turn
	heavy heavyWait

	// The rest holds for one pass. full is the wait of the first job that did not fit, which those after it share.
	// onlyKept reports that it did fit, but for another job's turn.
	pass                        int
	reservedJobs, reservedUnits int64
	full                        *Wait
	onlyKept                    bool
}

// expiry is how much of a key's total has left one window. That only grows, so an old figure errs on the safe side.
type expiry struct {
	gone int64
	// next are the steps that leave first, as read at readAt.
	next   []Spend
	readAt time.Time
}

func (ts *tallies) of(bucket rows.Bucket) *tally {
	t := ts.byBucket[bucket]
	if t == nil {
		t = &tally{windows: map[time.Duration]*expiry{}}
		ts.byBucket[bucket] = t
	}
	if t.pass != ts.pass || t.askedAt.IsZero() {
		t.pass, t.reservedJobs, t.reservedUnits, t.full, t.askedAt = ts.pass, 0, 0, nil, time.Now()
	}
	return t
}

func (t *tally) window(length time.Duration) *expiry {
	e := t.windows[length]
	if e == nil {
		e = &expiry{}
		t.windows[length] = e
	}
	for len(e.next) > 0 && time.Since(e.readAt) >= e.next[0].LeavesIn {
		e.gone, e.next = min(e.next[0].After, t.Spent), e.next[1:]
	}
	return e
}

// excess returns by how much further units would overfill a window, and whether a look at its steps might lower that.
func (t *tally) excess(w policy.Window, units int64) (excess int64, unsure bool) {
	e := t.window(w.Length)
	return t.Spent - e.gone + t.Units + t.reservedUnits + units - w.Max, len(e.next) == 0 && e.gone < t.Spent
}

// knownExcess is excess in an exact pass. In another, it takes the steps that have not been looked up for gone.
func (t *tally) knownExcess(w policy.Window, units int64, exact bool) int64 {
	excess, unsure := t.excess(w, units)
	if unsure && !exact {
		return t.Units + t.reservedUnits + units - w.Max
	}
	return excess
}

// freesIn is how long it takes for that many units to leave a window, as far as the known steps tell and if running jobs end at once.
func (t *tally) freesIn(w policy.Window, units int64) time.Duration {
	e := t.window(w.Length)
	if units > t.Spent-e.gone || len(e.next) == 0 {
		return w.Length
	}
	i, _ := slices.BinarySearchFunc(e.next, e.gone+units, func(step Spend, total int64) int { return int(step.After - total) })
	return e.next[min(i, len(e.next)-1)].LeavesIn - time.Since(e.readAt)
}

// trustedFor is how much longer the tally can be trusted not to have fallen, but by the steps that it knows.
func (t *tally) trustedFor() time.Duration {
	switch {
	case t.outdated:
		return 0
	case t.failed, t.TurnOf != 0 && t.Jobs == 0:
		return rulesMaxAge - time.Since(t.readAt)
	case t.Jobs > 0:
		return othersInterval - time.Since(t.readAt)
	default:
		return max(quietInterval, t.restsFor) - time.Since(t.readAt)
	}
}

// beginRound reads again the keys that jobs are waiting for.
func (ts *tallies) beginRound(ctx context.Context, from database.Reader) error {
	var stale []rows.Charge
	for t, charge := range ts.wanted {
		if t.trustedFor() <= 0 {
			stale = append(stale, charge)
		}
	}
	if time.Since(ts.prunedAt) > meterLifetime || len(ts.byBucket) > ts.kept+newKeys {
		maps.DeleteFunc(ts.byBucket, func(_ rows.Bucket, t *tally) bool {
			return t.askedAt.Before(ts.prunedAt) && t.awaitedUntil.Before(ts.prunedAt)
		})
		ts.kept, ts.prunedAt = len(ts.byBucket), time.Now()
	}
	clear(ts.wanted)
	err := ts.read(ctx, from, stale, claimSteps)
	ts.exact = false
	return err
}

// ReadAhead takes the charges of jobs that are about to be decided on. Among many full keys it reads them in bulk,
// or each few would cost a claim to learn of. While keys have room it reads nothing, since the claim will.
func (a *Admission) ReadAhead(ctx context.Context, coming iter.Seq[rows.Charge]) {
	ts := &a.tallies
	if !ts.readsAhead {
		return
	}
	var stale []rows.Charge
	for charge := range coming {
		if ts.of(charge.Bucket).trustedFor() <= 0 {
			stale = append(stale, charge)
		}
	}
	if len(stale) > 0 {
		a.noteTallies(ts.update(ctx, a.db, stale, claimSteps))
		ts.readsAhead = slices.ContainsFunc(stale, func(c rows.Charge) bool { return ts.of(c.Bucket).check(c, false).cause != "" })
	}
}

// read begins a pass in which the charges are judged on the tables as they are now.
func (ts *tallies) read(ctx context.Context, from database.Reader, charges []rows.Charge, steps int) error {
	ts.pass, ts.exact = ts.pass+1, true
	return ts.update(ctx, from, charges, steps)
}

// update looks at the steps of a window only if the charges would not fit otherwise, so a key with room costs one row.
func (ts *tallies) update(ctx context.Context, from database.Reader, charges []rows.Charge, steps int) (err error) {
	asked := map[rows.Bucket]int64{}
	for _, charge := range charges {
		asked[charge.Bucket] += charge.Units
	}
	read, err := readTallies(ctx, from, slices.Collect(maps.Keys(asked)))
	if err != nil {
		ts.fail(charges)
		return err
	}
	for bucket := range asked {
		t := ts.of(bucket)
		if read[bucket].Series != t.Series || read[bucket].Spent < t.Spent {
			clear(t.windows) // the table has been emptied or restored
		}
		t.Tally, t.readAt, t.restsFor, t.outdated, t.failed = read[bucket], time.Now(), 0, false, false
	}

	toLookUp := map[SpendQuery]*tally{}
	for _, charge := range charges {
		t := ts.of(charge.Bucket)
		for _, w := range charge.Quota.Windows {
			if t.SinceEnd >= w.Length {
				*t.window(w.Length) = expiry{gone: t.Spent}
			} else if excess, unsure := t.excess(w, asked[charge.Bucket]+t.keptBy(0).units); excess > 0 && (unsure || steps > claimSteps) {
				toLookUp[SpendQuery{Series: t.Series, Window: w.Length}] = t
			}
		}
	}
	if err = lookUpSteps(ctx, from, toLookUp, steps); err != nil {
		ts.fail(charges)
	}
	return err
}

func lookUpSteps(ctx context.Context, from database.Reader, windows map[SpendQuery]*tally, steps int) error {
	spends, err := readSpends(ctx, from, slices.Collect(maps.Keys(windows)), steps)
	if err != nil {
		return err
	}
	for query, t := range windows {
		e := expiry{gone: t.Spent, next: spends[query], readAt: time.Now()}
		if len(e.next) > 0 {
			e.gone = min(e.next[0].Before, t.Spent) // the steps may be newer than the total
		}
		*t.window(query.Window) = e
	}
	return nil
}

func (ts *tallies) fail(charges []rows.Charge) {
	for _, charge := range charges {
		t := ts.of(charge.Bucket)
		t.readAt, t.outdated, t.failed = time.Now(), false, true
	}
}
