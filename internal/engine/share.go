package engine

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Sources share the slots in two steps: first the sets, which are sites, and then the sources of each, which are kinds of work.
// At both, a slot goes to the one that has the fewest, and among equals to the one that has used the least slot time.
// Running tasks cannot be made to give way, so a source that waits too long with nothing running gets an extra slot.

// account is the standing of a set or a source. The mutex of the slots guards it.
type account struct {
	// wanted is how many slots it could use, and given how many the last division gave it.
	wanted, given int
	used          time.Duration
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
	// waitsSince is since when it has work and no ordinary slot. Once that is too long, extra is how far beyond the slots it may start a task.
	waitsSince time.Time
	extra      int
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
		m.set.wanted, m.set.given = 0, 0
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
	for ; ; free-- {
		first, _ := firstInTurn(members, func(m *member) bool { return m.given == 0 && m.extra > 0 && free+m.extra > 0 })
		if first == nil {
			break
		}
		first.give(1)
	}

	for _, m := range members {
		before := m.allowed
		m.allowed = m.given + max(free, 0)
		if s.fill(&m.line); m.last.NeedsSlot && m.allowed > before && s.idleFor(&m.line) > 0 {
			s.wakeClaimer()
		}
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

	switch m.extra = 0; {
	case m.wanted == 0:
		m.waitsSince, m.stint = time.Time{}, 0
	case m.waitsSince.IsZero():
		if m.running == 0 {
			m.waitsSince = now
		}
	case now.Sub(m.waitsSince) < slotPatience:
	case m.stint < slotPatience:
		m.extra = ExtraSlots
	default:
		m.extra = ExtraSlots - 1
	}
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
		if most = max(most, of(m).used); of(m).wanted > 0 {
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
