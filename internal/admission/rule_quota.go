package admission

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

// quotaStops returns what holds all jobs of a handler, whatever their keys. It is known without their payloads.
func (a *Admission) quotaStops(handler string) (waits []Wait) {
	stop := func(wait Wait) {
		wait.Need = rows.Need{Handler: handler}
		waits = append(waits, wait)
	}
	because := func(subject, sentence string) Wait {
		return Wait{Reason: "quota", Describe: func() (string, string) { return subject, sentence }}
	}
	const counting = "Another worker is counting."
	if len(a.quotas.holds) > 0 && handler != "" {
		own, subject := a.quotas.holds[HandlerBucket(handler)], "handler"
		if a.hooks != nil {
			own, subject = a.quotas.holds[HookBucket(handler)], "hook"
		}
		if own.Left() > 0 {
			stop(own.wait(subject))
		} else if own.IsOutage() && a.Contended() {
			stop(because("the next run", counting))
		}
	}
	for _, q := range a.quotas.of(handler) {
		switch all := a.quotas.holds[QuotaBucket(q.Name)]; {
		case q.Malformed != "":
			a.report("jobs wait for their quota to be mended", handler+": "+q.Malformed)
			wait := because("a quota to be mended: "+q.Malformed, "No job of its handler can run until this is mended: "+q.Malformed+".")
			wait.IsMalformed = true
			stop(wait)
		case all.Left() > 0:
			stop(all.wait("quota " + q.Name))
		case a.Contended():
			stop(because("the next run", counting))
		}
	}
	return waits
}

// chargesOfWait adds to the charge of a wait those that all its handler's jobs share, where an earlier job waits for them.
// Or the backlog would read all jobs of a key each time that the two took turns. The first job is read, so that it can earn a turn.
func (a *Admission) chargesOfWait(need rows.Need) (charges []rows.Charge) {
	for _, q := range a.quotas.of(need.Handler) {
		if q.Per != "" || q.Name == need.Charge.Quota.Name || q.Malformed != "" {
			continue
		}
		if shared := KeyBucket(q.Name, ""); a.tallies.of(shared).full != nil {
			charges = append(charges, rows.Charge{Quota: q, Bucket: shared, Units: 1})
		}
	}
	return append(charges, need.Charge)
}

// decideQuotas adds what the decision's charges wait for, or what the wait does whose need is given.
func (a *Admission) decideQuotas(d *Decision, need rows.Need) {
	charges, isWholeJob := d.charges, need.Charge.Quota == nil
	if turn := a.turns.byName[need.Turn]; turn != nil {
		charges, isWholeJob = turn.charges, true
	} else if !isWholeJob {
		charges = a.chargesOfWait(need)
	}
	if probe := a.probeCharge(need.Handler); probe != nil && len(d.Waits) == 0 {
		d.charges, charges = slices.Concat(d.charges, probe), slices.Concat(charges, probe)
	}
	turn, isFirst, others := a.turns.of(charges), true, len(d.Waits)
	for _, charge := range charges {
		t := a.tallies.of(charge.Bucket)
		isFirst = isFirst && !t.isClosedFor(turn)
		wait, fits := a.quota(charge, turn)
		if wait.Need.Handler = need.Handler; charge.Quota == handlerProbes { // see chargesOfWait
			wait.Need.Charge = rows.Charge{}
		}
		if fits && t.Hold.IsOutage() {
			d.probed = append(d.probed, charge.Bucket)
			wait, fits = a.giveWay(need, charge)
		}
		if !fits {
			d.Waits = append(d.Waits, wait)
		}
	}
	if isWholeJob && len(charges) > 1 && len(d.Waits) > others {
		a.awaitTurn(turn, charges, d.Waits[others:], isFirst)
	}
}

// quota lets a job start while its units fit every window of its key, and no earlier job of that key has had to wait.
// Unless it has a turn of its own, it must also leave room for the job that has one.
func (a *Admission) quota(charge rows.Charge, own *turn) (wait Wait, fits bool) {
	t := a.tallies.of(charge.Bucket)
	if t.isClosedFor(own) {
		// These all wait alike, whatever their units, so that a key adds few needs to the backlog.
		wait = *t.full
		wait.Need.Charge = rows.Charge{Quota: charge.Quota, Bucket: charge.Bucket, Units: min(charge.Units, 1)}
		return wait, false
	}
	full := t.check(charge, a.tallies.exact)
	if full.cause == "" && own == nil && !t.leavesRoom(charge, t.keptBy(a.id), a.tallies.exact) {
		full.cause = causeTurn
	} else if full.cause == "" {
		return wait, true
	}
	t.full = &Wait{
		Reason: "quota", Need: rows.Need{Charge: charge}, For: full.length, AtLeast: t.shutFor(charge),
		Describe: func() (string, string) { return full.describe(charge) },
	}
	if full.cause == causeHold {
		t.full.Reason, t.full.Describe = "hold", t.Hold.wait(heldSubject(charge)).Describe
	}
	t.onlyKept, t.awaitedUntil = full.cause == causeTurn, t.askedAt.Add(t.full.AtLeast)
	if full.cause == causeWindow && t.Hold == nil {
		t.restsFor = min(t.awaitedUntil.Sub(t.readAt), time.Duration(len(a.tallies.byBucket))*restPerKey)
	}
	a.tallies.wanted[t] = charge
	a.tallies.readsAhead = a.tallies.readsAhead || a.tallies.exact
	return *t.full, false
}

// isClosedFor reports that an earlier job has had to wait for the key, and not just for the turn of this one.
func (t *tally) isClosedFor(own *turn) bool {
	return t.full != nil && (own == nil || !t.onlyKept)
}

// shutFor is how long the key is sure to have no room even for one unit. So long, no job can overtake one that waits for it.
func (t *tally) shutFor(charge rows.Charge) time.Duration {
	if t.Jobs+t.reservedJobs > 0 || t.outdated {
		return 0 // a job that has not begun may give its units back
	}
	charge.Units = 1
	switch full := t.check(charge, false); full.cause {
	case causeWindow:
		return full.length
	case causeHold:
		return min(full.length, t.trustedFor()) // it may be released
	}
	return 0
}

const (
	causeHold       = "hold"
	causeConcurrent = "concurrent"
	causeWindow     = "window"
	causeTurn       = "turn"
	causeUnread     = "unread"
)

// shortage is what keeps a charge from its key for longest.
type shortage struct {
	cause  string
	window policy.Window
	used   int64
	length time.Duration
}

func (t *tally) check(charge rows.Charge, exact bool) (worst shortage) {
	if t.failed {
		return shortage{cause: causeUnread}
	}
	if running := t.Jobs + t.reservedJobs; charge.Quota.Concurrent > 0 && running >= charge.Quota.Concurrent {
		worst = shortage{cause: causeConcurrent, used: running}
	}
	if left := t.Hold.Left(); left > 0 || (t.Hold.IsOutage() && t.Jobs+t.reservedJobs > 0) {
		worst = shortage{cause: causeHold, length: left}
	}
	for _, w := range charge.Quota.Windows {
		excess := t.knownExcess(w, charge.Units, exact)
		if excess <= 0 {
			continue
		}
		if length := t.freesIn(w, excess); worst.cause == "" || length > worst.length {
			worst = shortage{cause: causeWindow, window: w, used: w.Max + excess - charge.Units, length: length}
		}
	}
	return worst
}

func (s shortage) describe(charge rows.Charge) (subject, sentence string) {
	name := "quota " + charge.Quota.Name
	if charge.Quota.Per != "" {
		name += fmt.Sprintf(", key %q,", charge.Key())
	}
	switch s.cause {
	case causeTurn:
		return "another job's turn in the " + strings.TrimSuffix(name, ","), fmt.Sprintf("The %s is kept for another job, which has long been overtaken.", name)
	case causeConcurrent:
		return fmt.Sprintf("the %s with %d running", name, s.used),
			fmt.Sprintf("The %s is full: %d running, and it allows %d at once.", name, s.used, charge.Quota.Concurrent)
	case causeWindow:
		return fmt.Sprintf("the %s at %s", name, s.window),
			fmt.Sprintf("The %s is full: %d of %s are used, and the job takes %d.%s", name, s.used, s.window, charge.Units, untilWhen(s.length))
	}
	return "the " + name + " to be readable", "The use of the " + name + " cannot be read."
}

func heldSubject(charge rows.Charge) string {
	switch {
	case charge.Quota == handlerProbes:
		return "handler"
	case charge.Quota.Per == "":
		return "quota " + charge.Quota.Name
	}
	return fmt.Sprintf("key %q of the quota %s", charge.Key(), charge.Quota.Name)
}

func untilWhen(length time.Duration) string {
	if length <= 0 {
		return ""
	}
	return fmt.Sprintf(" That lasts until %s UTC, which is in %s.", time.Now().Add(length).UTC().Format(time.DateTime), spell(length))
}

// spell gives a wait for people, rounded up to a second.
func spell(wait time.Duration) string {
	return words.Duration(time.Duration(policy.WholeSeconds(wait)) * time.Second)
}
