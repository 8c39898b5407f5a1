package hooks

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// What a backlog can wait for, beside what admission says.
const (
	freeSlot    = "a free slot"
	maintenance = "the end of the site's maintenance"
	otherRunner = "another runner, which was at work"
)

// shares give the lines equal slot time: the one that has had least goes next.
type shares struct {
	used map[string]time.Duration
	// level is that of the line that went last. A line that had no work joins there, and so has saved up nothing.
	level time.Duration
}

// line is the backlogs that may start, of those that run in one order.
type line struct {
	need     rows.Need
	backlogs []*backlog
	// used is its share, with the runs that are under way or have just been picked.
	used time.Duration
}

// first returns the backlog whose entry is next, or nil. A retry has had its turn, and goes before the rest.
func (l *line) first() (first *backlog) {
	for _, b := range l.backlogs {
		if len(b.entries) > 0 && (first == nil || b.entries[0].compare(first.entries[0]) < 0) {
			first = b
		}
	}
	return first
}

func (s *Source) decide(b *backlog) (rows.Need, []rows.Charge, admission.Decision) {
	need := s.admission.HookNeed(b.hook, b.group, s.kind == history.Action, s.listing.GroupPlaces)
	charges, _ := s.admission.Charges(b.hook, nil) // a quota of hooks reads no payload
	return need, charges, s.admission.Decide(need, charges...)
}

// openLines returns those that can start something, and notes for each backlog what it waits for.
func (s *Source) openLines() []*line {
	lines, ours := map[string]*line{}, map[string]time.Duration{}
	for _, c := range s.claims {
		running := ours[c.need.Group]
		if c.hasTask {
			running += time.Since(c.taskBegan)
		}
		ours[c.need.Group] = running
	}
	used, now := map[string]time.Duration{}, time.Now()
	for name := range ours {
		used[name] = s.shares.used[name]
	}
	for _, b := range s.agenda {
		if len(b.entries) == 0 {
			continue
		}
		need, _, decision := s.decide(b)
		_, isOurs := ours[need.Group]
		switch {
		case s.admission.Contended():
			used[need.Group] = cmp.Or(s.shares.used[need.Group], s.shares.level)
		case len(decision.Waits) > 0:
			subject, _ := decision.Waits[0].Describe()
			b.isStopped = !isOurs || len(decision.Waits) > 1 || decision.Waits[0].Reason != admission.LineWait(need).Reason
			b.waits.note(subject)
		case now.Before(b.retryAt):
			b.isStopped = true
			b.waits.note(otherRunner)
		default:
			b.isStopped = false
			b.waits.note(freeSlot)
			if lines[need.Group] == nil {
				used[need.Group] = max(s.shares.used[need.Group], s.shares.level)
				lines[need.Group] = &line{need: need, used: used[need.Group] + ours[need.Group]}
			}
			lines[need.Group].backlogs = append(lines[need.Group].backlogs, b)
		}
	}
	s.shares.used = used
	return slices.Collect(maps.Values(lines))
}

// pick takes the entries for at most so many claims, and reports whether there would have been more.
func (s *Source) pick(most int) (claims []*Claim, wantsSlot bool) {
	for lines := s.openLines(); len(lines) > 0; {
		l := slices.MinFunc(lines, func(a, b *line) int {
			return cmp.Or(cmp.Compare(a.used, b.used), cmp.Compare(a.first().entries[0].DueAt, b.first().entries[0].DueAt))
		})
		first := l.first()
		need, charges, decision := s.decide(first)
		switch {
		case len(decision.Waits) > 0: // the picks before it have taken its place
			subject, _ := decision.Waits[0].Describe()
			first.waits.note(subject)
			l.backlogs = slices.DeleteFunc(l.backlogs, func(b *backlog) bool { return b == first })
		case len(claims) == most:
			return claims, true
		default:
			s.admission.Reserve(decision)
			c := &Claim{Token: database.RandomID(), Group: first.group, claimState: claimState{need: need, charges: charges}}
			s.shares.level, l.used = max(s.shares.level, s.shares.used[need.Group]), l.used+s.fill(c, l)
			claims = append(claims, c)
		}
		if l.first() == nil {
			lines = slices.DeleteFunc(lines, func(other *line) bool { return other == l })
		}
	}
	return claims, false
}

// fill gives a claim the next entries of its line, and returns about how long they will take.
// A retry is claimed alone, and so is a run under a quota, which must not start long after it was counted.
func (s *Source) fill(c *Claim, l *line) (work time.Duration) {
	waiting := 0
	for _, b := range l.backlogs {
		waiting += len(b.entries)
	}
	// The line's other places must get their part.
	most := min(max(waiting/c.need.GroupLimit, 1), mostRuns)
	for b := l.first(); b != nil && len(c.Unstarted) < most && work < claimWork; b = l.first() {
		hasQuota, _ := s.admission.QuotasOf(b.hook)
		goesAlone := hasQuota || b.ofRetries
		if goesAlone && len(c.Unstarted) > 0 {
			break
		}
		c.Unstarted, work = append(c.Unstarted, s.newRun(c, b, b.take())), work+cmp.Or(b.pace, claimWork)
		if goesAlone {
			break
		}
	}
	subject, _ := admission.LineWait(c.need).Describe()
	for _, b := range l.backlogs {
		b.waits.note(subject)
	}
	return work
}

func (s *Source) newRun(c *Claim, b *backlog, one item) *Run {
	run := &Run{runState: runState{backlog: b, item: one}, Run: history.Run{
		Token: database.RandomID(), Claim: c.Token, WorkerID: s.Fleet.ID, Kind: s.kind, Hook: b.hook, Group: b.group,
		Attempt: 1, DueAt: time.Unix(one.DueAt, 0).UTC(),
	}}
	if b.ofRetries {
		run.ID = one.ID
	} else {
		run.Entry = one.Entry
	}
	return run
}
