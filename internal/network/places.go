package network

import (
	"slices"
	"time"
)

// places bounds the sites that are booted for work. A free one goes to the site of the lowest rank.
// The network's mutex guards it.
type places struct {
	free int
	// queue is in the order of turns, and leaving counts the sites that are making way for the first of it.
	queue   []*turn
	leaving int
}

// turn is a site's wait for a place.
type turn struct {
	m       *member
	rank    time.Duration
	since   time.Time
	hasCome chan struct{}
}

// rank is the slot time that a site has used, less a head start for a quiet one. That of a waiting site stands still, so its turn comes.
func (m *member) rank() time.Duration {
	if m.isFlooded {
		return m.used
	}
	return m.used - longestSlice
}

// ask returns a channel that is closed when the site has a place.
func (p *places) ask(m *member) <-chan struct{} {
	t := &turn{m, m.rank(), time.Now(), make(chan struct{})}
	i := slices.IndexFunc(p.queue, func(other *turn) bool { return other.rank > t.rank })
	if i < 0 {
		i = len(p.queue)
	}
	p.queue = slices.Insert(p.queue, i, t)
	p.admit()
	return t.hasCome
}

func (p *places) giveBack() {
	p.free++
	p.admit()
}

func (p *places) admit() {
	for ; p.free > 0 && len(p.queue) > 0; p.free-- {
		close(p.queue[0].hasCome)
		p.queue = p.queue[1:]
	}
}

// next returns the first turn for which no site is making way, or nil.
func (p *places) next() *turn {
	if p.leaving >= len(p.queue) {
		return nil
	}
	return p.queue[p.leaving]
}

func (p *places) isAwaitedBy(m *member) bool {
	return slices.ContainsFunc(p.queue, func(t *turn) bool { return t.m == m })
}
