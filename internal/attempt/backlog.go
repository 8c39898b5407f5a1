package attempt

import (
	"slices"
	"time"
)

// Backlog is what decides whether work may share a PHP process with the work before and after it.
type Backlog struct {
	// Since is a time at which the work existed. It runs only in a process that began to boot later.
	Since time.Time
	// More, if set, reports whether more of the same handler or hook is waiting. It must not block.
	More func() bool
}

// Arrivals tells since when the rows of a table have existed, by their ids, so that no other machine's clock has to be trusted.
type Arrivals struct {
	// seen rises in both its fields.
	seen []arrival
}

type arrival struct {
	newest int64
	at     time.Time
}

// arrivalMemory is longer than any process takes jobs, so nothing needs to tell older rows apart.
const arrivalMemory = time.Minute

// Note takes the highest id that has just been read. Any above it may be given out anew, after a truncation or a restore.
func (a *Arrivals) Note(newest int64) {
	if i := a.find(newest); i < len(a.seen) {
		a.seen = a.seen[:i+1]
		a.seen[i].newest = newest
	} else {
		a.seen = append(a.seen, arrival{newest, time.Now()})
	}
	for len(a.seen) > 1 && time.Since(a.seen[1].at) > arrivalMemory {
		a.seen = a.seen[1:]
	}
}

// Since returns a time at which the row existed.
func (a *Arrivals) Since(id int64) time.Time {
	if i := a.find(id); i < len(a.seen) {
		return a.seen[i].at
	}
	return time.Now()
}

func (a *Arrivals) find(id int64) int {
	i, _ := slices.BinarySearchFunc(a.seen, id, func(seen arrival, id int64) int { return int(min(max(seen.newest-id, -1), 1)) })
	return i
}
