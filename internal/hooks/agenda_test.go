package hooks

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func listingOf(isPartial bool, entries ...Entry) Listing {
	return Listing{Backlogs: []Backlog{{Hook: "a", Entries: entries}}, IsPartial: isPartial}
}

func idsOf(b *backlog) (ids []int64) {
	for _, one := range b.entries {
		ids = append(ids, one.ID)
	}
	return ids
}

func TestListingsReplaceOrAddInTheSchedulersOrder(t *testing.T) {
	a := agenda{}
	a.update(listingOf(false, Entry{ID: 1, Order: 5}, Entry{ID: 2, Order: 5}), nil, time.Now())
	b := a[backlogKey{hook: "a"}]
	seenAt := b.entries[1].seenAt

	a.update(listingOf(true, Entry{ID: 3, Order: 1}, Entry{ID: 2, Order: 5}), nil, time.Now())
	assert.Equal(t, []int64{3, 1, 2}, idsOf(b))
	a.update(listingOf(false, Entry{ID: 2, Order: 5}), nil, time.Now())
	assert.Equal(t, []item{{Entry{ID: 2, Order: 5}, seenAt}}, b.entries)
	a.update(Listing{}, nil, time.Now())
	assert.Empty(t, a)
}

func TestOnlyALookThatBeganAfterARunBringsItsEntryBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, listing := agenda{}, listingOf(false, Entry{ID: 1})
		a.update(listing, nil, time.Now())
		b := a[backlogKey{hook: "a"}]
		taken, began := b.take(), time.Now()
		time.Sleep(time.Second)
		b.forget(taken)
		time.Sleep(time.Second)

		a.update(listing, nil, began)
		assert.Empty(t, b.entries)
		a.update(listing, nil, time.Now())
		assert.Equal(t, []int64{1}, idsOf(b))
	})
}

func TestLateRunIsExplainedByItsLongestWaitIfThatWasSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w waits
		began := time.Now()
		w.note("the pause")
		time.Sleep(time.Minute)
		w.note(freeSlot)
		time.Sleep(10 * time.Second)

		assert.Equal(t, "the pause", w.longest(began))
		assert.Equal(t, freeSlot, w.longest(began.Add(55*time.Second)), "it was due for only the end of the pause")
		assert.Empty(t, w.longest(began.Add(-time.Hour)), "nobody saw most of that time")
	})
}
