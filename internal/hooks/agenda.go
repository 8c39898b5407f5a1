package hooks

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/history"
)

// agenda is what is due, as far as this worker knows.
type agenda map[backlogKey]*backlog

type backlogKey struct {
	hook, group string
	// ofRetries sets apart those that come from the history. Their entries have the ids of runs.
	ofRetries bool
}

// backlog is a hook's entries that this worker has not claimed.
type backlog struct {
	backlogKey
	entries []item
	// taken are the ids that it has claimed, each with the time at which it was done with. A look from before then may still find it.
	taken map[int64]time.Time
	// pace is about how long a run takes, or zero before the first.
	pace time.Duration
	// retryAt is when it is tried again, after another runner was in the way.
	retryAt time.Time
	// isStopped reports that it waits for more than its place in a line of ours, or a slot.
	isStopped bool
	waits     waits
}

type item struct {
	Entry
	// seenAt is when this worker first saw it, in Unix nanoseconds.
	seenAt int64
}

func (i item) compare(other item) int {
	return cmp.Or(cmp.Compare(i.Order, other.Order), cmp.Compare(i.ID, other.ID))
}

// update takes in what a look that began at that time has found.
func (a agenda) update(listing Listing, retries []*history.Run, began time.Time) {
	found := map[backlogKey][]Entry{}
	for _, b := range listing.Backlogs {
		found[backlogKey{hook: b.Hook, group: b.Group}] = b.Entries
	}
	for _, r := range retries {
		key := backlogKey{r.Hook, r.Group, true}
		found[key] = append(found[key], Entry{ID: r.ID, Order: math.MinInt64, DueAt: r.DueAt.Unix()})
	}
	for key := range found {
		if a[key] == nil {
			a[key] = &backlog{backlogKey: key, taken: map[int64]time.Time{}}
		}
	}
	for key, b := range a {
		maps.DeleteFunc(b.taken, func(_ int64, doneAt time.Time) bool { return !doneAt.IsZero() && doneAt.Before(began) })
		if b.update(found[key], listing.IsPartial && !key.ofRetries); len(b.entries)+len(b.taken) == 0 {
			delete(a, key)
		}
	}
}

// update keeps the time at which each entry was first seen, so that a backlog goes on sharing its processes.
func (b *backlog) update(found []Entry, isPartial bool) {
	known, now := map[Entry]int64{}, time.Now().UnixNano()
	if !isPartial {
		for _, old := range b.entries {
			known[Entry{ID: old.ID, DueAt: old.DueAt}] = old.seenAt
		}
		b.entries = make([]item, 0, len(found))
	}
	for _, entry := range found {
		if _, isTaken := b.taken[entry.ID]; !isTaken {
			b.insert(item{entry, cmp.Or(known[Entry{ID: entry.ID, DueAt: entry.DueAt}], now)})
		}
	}
}

func (b *backlog) insert(one item) {
	if i, isThere := slices.BinarySearchFunc(b.entries, one, item.compare); !isThere {
		b.entries = slices.Insert(b.entries, i, one)
	}
}

// take removes the first entry.
func (b *backlog) take() item {
	first := b.entries[0]
	b.entries, b.taken[first.ID] = b.entries[1:], time.Time{}
	return first
}

// putBack is for an entry that is due still.
func (b *backlog) putBack(one item) {
	delete(b.taken, one.ID)
	b.insert(one)
}

// forget is for one that has run, or has turned out not to be due.
func (b *backlog) forget(one item) {
	b.taken[one.ID] = time.Now()
}
