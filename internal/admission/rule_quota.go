package admission

import (
	"fmt"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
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
			stop(because("a quota to be mended: "+q.Malformed, "No job of its handler can run until this is mended: "+q.Malformed+"."))
		case all.Left() > 0:
			stop(all.wait("quota " + q.Name))
		case a.Contended():
			stop(because("the next run", counting))
		}
	}
	return waits
}

// chargesOfWait adds to the charge of a wait those that all its handler's jobs share. The wait is not over while anything
// holds the whole handler, or the backlog would read all jobs of a key each time that the two took turns.
func (a *Admission) chargesOfWait(need rows.Need) (charges []rows.Charge) {
	for _, q := range a.quotas.of(need.Handler) {
		if q.Per == "" && q.Name != need.Charge.Quota.Name && q.Malformed == "" {
			charges = append(charges, rows.Charge{Quota: q, Bucket: KeyBucket(q.Name, ""), Units: 1})
		}
	}
	return append(charges, need.Charge)
}

// quota lets a job start while its units fit every window of its key, and no earlier job of that key has had to wait.
func (a *Admission) quota(charge rows.Charge) (wait Wait, fits bool) {
	t := a.tallies.of(charge.Bucket)
	if t.full != nil {
		// These all wait alike, whatever their units, so that a key adds few needs to the backlog.
		wait = *t.full
		wait.Need.Charge = rows.Charge{Quota: charge.Quota, Bucket: charge.Bucket, Units: min(charge.Units, 1)}
		return wait, false
	}
	full := t.check(charge, a.tallies.exact)
	if full.cause == "" && t.TurnOf != 0 && t.TurnOf != a.id {
		full.cause = causeTurn
	} else if full.cause == "" {
		return wait, true
	}
	t.full = &Wait{Reason: "quota", Need: rows.Need{Charge: charge}, For: full.length, Describe: func() (string, string) { return full.describe(charge) }}
	if full.cause == causeHold {
		t.full.Reason, t.full.Describe = "hold", t.Hold.wait(heldSubject(charge)).Describe
	}
	a.tallies.wanted[t] = charge
	return *t.full, false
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
		excess, unsure := t.excess(w, charge.Units)
		if unsure && !exact {
			excess = t.Units + t.reservedUnits + charge.Units - w.Max
		}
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
		return "a heavier job's turn in the " + strings.TrimSuffix(name, ","), fmt.Sprintf("The %s is kept for a heavier job, which has long been overtaken.", name)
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
	return fmt.Sprintf(" That lasts until %s UTC, which is in %d s.", time.Now().Add(length).UTC().Format(time.DateTime), policy.WholeSeconds(length))
}
