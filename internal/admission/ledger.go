package admission

import (
	"slices"
	"time"
)

// ledger holds the moments at which completed runs give up their places.
type ledger struct {
	releases []release // by time
	taken    int
}

type release struct {
	at     time.Duration
	places int
}

// ledgerSteps bounds a ledger's memory: moments are rounded up to this fraction of the window.
const ledgerSteps = 1 << 14

// add notes a run that completed no later than at.
func (l *ledger) add(at, window time.Duration) {
	step := max(window/ledgerSteps, 1)
	at = (at + window + step) / step * step
	i, found := slices.BinarySearchFunc(l.releases, at, func(r release, at time.Duration) int { return int(r.at - at) })
	if !found {
		l.releases = slices.Insert(l.releases, i, release{at: at})
	}
	l.releases[i].places++
	l.taken++
}

// count returns the places that are held at now.
func (l *ledger) count(now time.Duration) int {
	for len(l.releases) > 0 && l.releases[0].at <= now {
		l.taken -= l.releases[0].places
		l.releases = l.releases[1:]
	}
	return l.taken
}

// whenFewerThan returns the moment from which fewer than n places are held. n must be at least 1.
func (l *ledger) whenFewerThan(n int, now time.Duration) time.Duration {
	taken := l.count(now)
	for _, r := range l.releases {
		if taken < n {
			break
		}
		taken, now = taken-r.places, r.at
	}
	return now
}
