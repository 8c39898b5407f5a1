package engine

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Sources share the slots in two steps: first the sets, which are sites, and then the sources of each, which are kinds of work.
// At both, a slot goes to the one that has the fewest, and among equals to the one that has used the least slot time.
// Running tasks cannot be made to give way. So a source that is starved may get an extra slot: if its kind has no slot at all, or if it is quiet.

// account is the standing of a set or a source. The mutex of the slots guards it.
type account struct {
	// wanted is how many slots it could use, and given how many the last division gave it.
	wanted, given int
	used          time.Duration
	// isResumed reports that it is still at work that it had before it joined.
	isResumed bool
}

func (a *account) compare(b *account) int {
	return cmp.Or(cmp.Compare(a.given, b.given), cmp.Compare(a.used, b.used))
}

// share is a source's part in the slots.
type share struct {
	account
	// allowed is how many tasks it may run at once: what it was given, and the slots that nobody wants.
	allowed int
	// unbilled is the slot time up to countedAt that no account has yet, and stint all since the source last had no work.
	unbilled, stint time.Duration
	countedAt       time.Time
	// freed is how many slots its tasks have left since freedAt, which are kept for its next ones.
	freed   int
	freedAt time.Time
	// waitsSince is since when it has work and no ordinary slot, and isStarved reports that this is too long.
	waitsSince time.Time
	isStarved  bool
}

func (l *line) countTime(now time.Time) {
	l.unbilled += time.Duration(l.running) * now.Sub(l.countedAt)
	l.countedAt = now
}

// divide says anew how many slots each source may use, and starts the tasks that waited for that. It belongs to the claiming.
func (s *slots) divide(members []*member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, free := time.Now(), s.size
	for _, m := range members {
		m.set.wanted, m.set.given, m.set.isResumed = 0, 0, m.set.isResumed && m.set.Idle() == 0
	}
	for _, m := range members {
		s.review(m, now)
		m.give(m.slow) // quick tasks will soon have left theirs
		free -= m.slow
	}
	level(members)

	for free > 0 {
		first, rivals := firstInTurn(members, func(m *member) bool { return m.given < m.wanted })
		if first == nil {
			break
		}
		slots := 1
		if rivals == 0 {
			slots = min(free, first.wanted-first.given)
		}
		first.give(slots)
		free -= slots
	}
	if slices.ContainsFunc(members, func(m *member) bool { return m.isStarved }) {
		giveExtra(members, -free)
	}

	for _, m := range members {
		before := m.allowed
		m.allowed = m.given + max(free, 0)
		if s.fill(&m.line); m.last.NeedsSlot && m.allowed > before && s.idleFor(&m.line) > 0 {
			s.wakeClaimer()
		}
	}
}

// giveExtra gives out the extra slots that are not taken. It keeps one for each kind that has no slot.
func giveExtra(members []*member, taken int) {
	for ; taken < ExtraSlots; taken++ {
		kinds := map[string]bool{}
		for _, m := range members {
			if m.given > 0 {
				kinds[m.last.Kind] = true
			}
		}
		first, _ := firstInTurn(members, func(m *member) bool {
			isQuiet := m.stint < quietStint && !m.set.isResumed
			return m.isStarved && m.given == 0 && (!kinds[m.last.Kind] || (isQuiet && taken < len(kinds)-1+quietSlots))
		})
		if first == nil {
			return
		}
		first.give(1)
	}
}

// review bills a source for its slot time, and finds what it wants now.
func (s *slots) review(m *member, now time.Time) {
	m.countTime(now)
	m.used, m.set.used, m.stint, m.unbilled = m.used+m.unbilled, m.set.used+m.unbilled, m.stint+m.unbilled, 0
	if now.Sub(m.freedAt) >= slotKeeping {
		m.freed = 0
	}
	m.wanted, m.given = m.running+len(m.waiting)+m.freed, 0
	switch {
	case !m.last.NeedsSlot:
	case s.phpRoom() > 0:
		m.wanted = s.size
	default:
		m.wanted++ // it may lack only PHP, and would keep more slots from those that need none
	}
	m.set.wanted += m.wanted

	if !m.idleSince.IsZero() {
		m.stint = 0
	}
	if m.wanted == 0 {
		m.waitsSince = time.Time{}
	} else if m.waitsSince.IsZero() && m.running == 0 {
		m.waitsSince = now
	}
	m.isStarved = s.hasExtra.Load() && !m.waitsSince.IsZero() && now.Sub(m.waitsSince) >= slotPatience
}

func (m *member) give(slots int) {
	m.given += slots
	m.set.given += slots
}

// compareTurns puts the source first that is to have the next slot.
func compareTurns(a, b *member) int {
	return cmp.Or(a.set.compare(&b.set.account), a.compare(&b.account), cmp.Compare(a.stint, b.stint))
}

// firstInTurn returns the first of the members that match, if any, and how many others do.
func firstInTurn(members []*member, matches func(*member) bool) (first *member, rivals int) {
	for _, m := range members {
		if !matches(m) {
			continue
		}
		if first != nil {
			rivals++
		}
		if first == nil || compareTurns(m, first) < 0 {
			first = m
		}
	}
	return first, rivals
}

// level bounds the credit of the sets among each other, and of the sources of each.
func level(members []*member) {
	levelAccounts(members, func(m *member) *account { return &m.set.account })
	for _, m := range members {
		if m == m.set.members[0] {
			levelAccounts(m.set.members, func(m *member) *account { return &m.account })
		}
	}
}

// levelAccounts lets none save up slot time while it has no work, and none with work be further behind than longestCredit.
func levelAccounts(members []*member, of func(*member) *account) {
	least, most := time.Duration(math.MaxInt64), time.Duration(0)
	for _, m := range members {
		if most = max(most, of(m).used); of(m).wanted > 0 || of(m).isResumed {
			least = min(least, of(m).used)
		}
	}
	floor := max(min(least, most), most-longestCredit)
	for _, m := range members {
		of(m).used = max(of(m).used, floor)
	}
}

// sortByTurn puts those with work first, so that no idle source's query delays them. The order decides who gets PHP where that is short.
func (s *slots) sortByTurn(members []*member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(members, func(a, b *member) int {
		return cmp.Or(cmp.Compare(min(b.wanted, 1), min(a.wanted, 1)), cmp.Compare(a.set.used, b.set.used), cmp.Compare(a.used, b.used))
	})
}
